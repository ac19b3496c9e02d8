#include "whlfit/gather/wheel/editable.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/python_code.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

struct Placed {
  std::string root;
  std::string name;
};

/// A package starts where the __init__.py files do.
Placed place_of(const std::string& path) {
  auto root = dir_name(path);
  while (root.size() > 1 && is_file(root + "/__init__.py")) {
    root = dir_name(root);
  }
  auto name = module_name(path.substr(root.size() + 1));
  return {std::move(root), std::move(name)};
}

/// A .pth file has the root on a line, and an import hook has the module's own path in quotes.
bool points_to(std::string_view text, const Placed& module) {
  const auto is_root = [&](std::string_view line) {
    return line.starts_with('/') && normal_path(trim(line)) == module.root;
  };
  const auto is_quoted = [&](const char* end) {
    return contains(text, join_path(module.root, module.name) + end);
  };
  return std::ranges::any_of(split(text, '\n'), is_root) ||
         std::ranges::any_of(std::array{"'", "\"", "/__init__.py", ".py"}, is_quoted);
}

}  // namespace

std::string editable_folder(const Distribution& package) {
  const auto text = try_read_file(package.info_folder + "/direct_url.json");
  if (!text || !contains(*text, "editable")) {
    return {};
  }
  try {
    const auto json = JsonView::parse(*text, "direct_url.json");
    return json["dir_info"]["editable"].flag() ? local_path(json["url"].text()) : "";
  } catch (const Error&) {
    return {};
  }
}

ModuleNames::ModuleNames(const Distribution& package, const Strings& files)
    : m_sources(normal_path(editable_folder(package))) {
  if (m_sources.empty()) {
    return;
  }
  std::string pointers;
  for (const auto& path : files) {
    if (dir_name(path) == package.site) {
      pointers += try_read_file(path).value_or("") + "\n";
    }
  }
  for (const auto& path : files) {
    if (!path.ends_with(".py") || !is_under(path, m_sources)) {
      continue;
    }
    if (const auto module = place_of(path);
        !module.name.empty() && !contains(module.name, ".") && points_to(pointers, module)) {
      m_roots.emplace(module.name, module.root);
    }
  }
}

std::string ModuleNames::of(const std::string& path) const {
  if (!path.starts_with('/')) {
    return module_name(path);
  }
  if (!is_under(path, m_sources)) {
    return {};
  }
  const auto module = place_of(path);
  const auto known = m_roots.find(cut(module.name, ".").first);
  return known == m_roots.end() || known->second == module.root ? module.name : "";
}

}  // namespace whlfit
