#include "whlfit/io/toml.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/io/file.hpp"

// uv reads TOML 1.1.
#define TOML_ENABLE_UNRELEASED_FEATURES 1
// As in its release builds. It asserts against some typing errors just before it reports them.
#define TOML_ASSERT(condition) static_assert(true)

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <toml++/toml.h>

#include <string>
#include <string_view>

namespace whlfit {

namespace {

/// Dates become null: nothing here reads one. The parser limits the depth.
nlohmann::json converted(const toml::node& node) {
  if (const auto* table = node.as_table()) {
    auto object = nlohmann::json::object();
    for (const auto& [key, value] : *table) {
      object[key.str()] = converted(value);
    }
    return object;
  }
  if (const auto* items = node.as_array()) {
    auto array = nlohmann::json::array();
    for (const auto& item : *items) {
      array.push_back(converted(item));
    }
    return array;
  }
  if (const auto* text = node.as_string()) {
    return text->get();
  }
  if (const auto* flag = node.as_boolean()) {
    return flag->get();
  }
  return node.is_number() ? nlohmann::json(node.value_or(0.0)) : nlohmann::json();
}

}  // namespace

JsonView read_toml(const std::string& path) {
  return parse_toml(read_text_file(path), path);
}

JsonView parse_toml(std::string_view text, const std::string& path) {
  try {
    return {converted(toml::parse(text)), path};
  } catch (const toml::parse_error& error) {
    fail_unreadable(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
  }
}

}  // namespace whlfit
