#include "whlfit/gather/project/folder.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

/// Without what is in brackets among them, since an extension has a `name` too.
std::string arguments_of_setup(std::string_view script) {
  std::string arguments;
  int depth = 0;
  for (const char letter : script.substr(std::min(script.rfind("setup("), script.size()))) {
    depth += contains("([{", {&letter, 1}) ? 1 : 0;
    arguments += depth == 1 ? letter : ' ';
    depth -= contains(")]}", {&letter, 1}) ? 1 : 0;
  }
  return arguments;
}

std::string name_for_setuptools(const std::string& folder) {
  static const Regex named(R"((?:^name\s*=\s*|[\s(,]name\s*=\s*['"])(?<name>\w[\w.-]*))");
  const auto settings = try_read_file(folder + "/setup.cfg").value_or("");
  const auto text = std::string(cut(settings, "[metadata]").second) +
                    arguments_of_setup(try_read_file(folder + "/setup.py").value_or(""));
  const auto match = named.search(text);
  return match ? (*match)["name"] : "";
}

Strings lines_of_extras(const JsonView& root) {
  Strings own_sources;
  for (const auto& [name, source] : root["tool"]["uv"]["sources"].members()) {
    own_sources.push_back(normal_name(name));
  }
  Strings lines;
  for (const auto& [extra, needs] : root["project"]["optional-dependencies"].members()) {
    for (const auto& need : needs.texts()) {
      const auto [line, marker] = cut(need, ";");
      // By its name alone it would be a public package.
      if (!has(own_sources, project_required_by(need))) {
        lines.push_back(fmt::format("{} ; {}extra == '{}'", line,
                                    marker.empty() ? "" : fmt::format("({}) and ", marker),
                                    normal_name(extra)));
      }
    }
  }
  return lines;
}

}  // namespace

Metadata project_in(const std::string& folder) {
  const auto path = folder + "/pyproject.toml";
  if (is_file(path)) {
    const auto root = read_toml(path);
    if (const auto table = root["project"].present() ? root["project"] : root["tool"]["poetry"];
        table.present()) {
      if (table["name"].present() && !is_project_name(table["name"].text())) {
        table["name"].fail("is no valid name of a project");
      }
      return {normal_name(table["name"].text()), table["version"].text(),
              table["requires-python"].text(), lines_of_extras(root)};
    }
  }
  return {normal_name(name_for_setuptools(folder))};
}

}  // namespace whlfit
