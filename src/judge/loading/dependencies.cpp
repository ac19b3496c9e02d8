#include "whlfit/judge/loading/dependencies.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <span>
#include <string>

namespace whlfit {

namespace {

/// The folder in site-packages that a path is under, as a package's name. Empty outside it.
std::string top_folder(const std::string& path, const std::string& site) {
  const auto normal = normal_path(path);
  const auto [top, rest] = cut(cut(normal, site + "/").second, "/");
  return rest.empty() ? "" : normal_name(top);
}

bool has_it_by_rule(const std::string& package, const std::string& name, const Knowledge& rules) {
  const auto* cuda = rules.cuda.library(name);
  if (cuda == nullptr ||
      !(package.starts_with(cuda->package) || package == rules.cuda.toolkit_package)) {
    return false;
  }
  const auto major = split_cuda_suffix(package).second;
  return !major || cuda->majors(name).empty() || has(cuda->majors(name), *major);
}

/// libcudf.so comes with "libcudf" or "libcudf-cu12", and libtvm_ffi.so with "apache-tvm-ffi".
bool is_named_after(const std::string& package, const std::string& name) {
  const auto stem = normal_name(cut(name.substr(name.starts_with("lib") ? 3 : 0), ".").first);
  return split_cuda_suffix(package).first == "lib" + stem ||
         (stem.size() > 2 && contains("-" + package + "-", "-" + stem + "-"));
}

}  // namespace

std::string package_bringing(const LoadResult::MissingLibrary& missing,
                             std::span<const std::string> dependencies, const std::string& site,
                             const Knowledge& rules) {
  for (const auto& package : dependencies) {
    const auto is_in_package = [&](const SearchStep& step) {
      const auto top = top_folder(step.path, site);
      return top == package || top == package + "-libs";
    };
    if (has_it_by_rule(package, missing.name, rules) || is_named_after(package, missing.name) ||
        std::ranges::any_of(missing.search, is_in_package)) {
      return package;
    }
  }
  return {};
}

bool searches_other_packages(const LoadResult::MissingLibrary& missing, const std::string& site) {
  const auto own = top_folder(missing.needed_by->path, site);
  return std::ranges::any_of(missing.search, [&](const SearchStep& step) {
    const auto top = top_folder(step.path, site);
    // A package may also put its libraries in the environment's own lib folder.
    const bool in_prefix = is_under(site, dir_name(normal_path(step.path))) &&
                           step.rule.kind != SearchRule::Kind::default_folders;
    return in_prefix || (!top.empty() && top != own && top != own + "-libs");
  });
}

}  // namespace whlfit
