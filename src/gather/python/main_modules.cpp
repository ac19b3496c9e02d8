#include "whlfit/gather/python/main_modules.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <functional>
#include <ranges>
#include <string>

namespace whlfit {

namespace {

bool is_named_like(const std::string& module, const std::string& package) {
  const auto name = normal_name(module);
  return name == package || name.starts_with(package + "-") || package.starts_with(name + "-") ||
         package.ends_with("-" + name) || package == "py" + name;
}

}  // namespace

ModuleFiles main_modules_among(const ModuleFiles& modules, const std::string& package,
                               const Knowledge& rules) {
  // In their order a package comes just before all that is in it.
  ModuleFiles outermost;
  for (const auto& [name, file] : modules) {
    const std::string top(cut(name, ".").first);
    const bool is_stray = name.empty() || is_digit(name[0]) || contains(name, "__") ||
                          (has(rules.stray_modules, top) && normal_name(top) != package);
    // Loose scripts in a folder that is no package are examples and tools, and may do anything.
    const bool is_loose =
        contains(name, ".") && library_stem(file) != "__init__" && normal_name(name) != package;
    if (!is_stray && !is_loose &&
        (outermost.empty() || !name.starts_with(outermost.rbegin()->first + "."))) {
      outermost.emplace(name, file);
    }
  }
  const auto keep_only = [&](const std::function<bool(const std::string&)>& is_main) {
    if (std::ranges::any_of(outermost | std::views::keys, is_main)) {
      std::erase_if(outermost, [&](const auto& module) { return !is_main(module.first); });
    }
  };
  keep_only([&](const std::string& name) { return normal_name(name) == package; });
  keep_only([&](const std::string& name) {
    return is_named_like(name, package) || has(rules.package(package).modules, name);
  });
  keep_only([](const std::string& name) { return !name.starts_with('_'); });
  return outermost;
}

}  // namespace whlfit
