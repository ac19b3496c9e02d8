#include "whlfit/io/toml.hpp"

#include "whlfit/io/file.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <sstream>
#include <string>

namespace whlfit {

JsonView read_toml(const std::string& path) {
  std::ostringstream json;
  try {
    json << toml::json_formatter(toml::parse(read_text_file(path)));
  } catch (const toml::parse_error& error) {
    fail_unreadable(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
  }
  return JsonView::parse(json.str(), path);
}

}  // namespace whlfit
