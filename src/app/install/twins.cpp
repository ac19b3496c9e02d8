#include "whlfit/app/install/twins.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <string>

namespace whlfit {

namespace {

/// An extra counts too, since nothing records which ones were asked for.
bool is_named_by_any(const std::string& name, const Plan& plan, const Environment& target) {
  const auto names_it = [&](const Distribution& user) {
    return std::ranges::find(user.requires_dist, name, project_required_by) !=
           user.requires_dist.end();
  };
  return std::ranges::any_of(plan.packages, names_it, &Incoming::staged) ||
         std::ranges::any_of(target.packages, [&](const Distribution& user) {
           return plan.package(user.name) == nullptr && names_it(user);
         });
}

/// One such as libcupti.so.11.8 has its CUDA in its name, so it stays whole and may have users.
bool has_library_of_its_own(const Distribution& twin, const Footprint& footprint) {
  std::map<std::string, bool> is_overwritten;  // By the end of a library's name.
  for (const auto& path : native_files(twin)) {
    is_overwritten[std::string(cut(base_name(path), ".so").second)] |=
        footprint.written.contains(real_path(path));
  }
  return !std::ranges::all_of(is_overwritten | std::views::values, std::identity());
}

}  // namespace

std::vector<Distribution> needless_twins(const Plan& plan, const InstallWork& work) {
  const auto& cuda = work.rules().cuda;
  const auto& written = plan.footprint.written;
  std::vector<Distribution> twins;
  for (const auto& [path, owner] : plan.footprint.owners) {
    const auto writer = written.find(path);
    if (writer == written.end() || !has_library_name(path) || !cuda.is_package(owner) ||
        split_cuda_suffix(owner).first != split_cuda_suffix(writer->second).first ||
        std::ranges::count(twins, owner, &Distribution::name) > 0) {
      continue;
    }
    const auto& package = *work.target().package(owner);
    if (real_path(package.site) == work.destination.site && package.installer != "conda" &&
        is_file(package.info_folder + "/RECORD") && !is_named_by_any(owner, plan, work.target()) &&
        !has_library_of_its_own(package, plan.footprint)) {
      twins.push_back(package);
    }
  }
  return twins;
}

void remove_twins(const Plan& plan) {
  for (const auto& twin : plan.twins) {
    for (const auto& [path, package] : plan.footprint.removed) {
      if (package == twin.name) {
        remove_tree(path);
      }
    }
    remove_tree(twin.info_folder);
  }
}

}  // namespace whlfit
