#include "whlfit/app/project/stale_lock.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/project/folder.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/causes/project.hpp"

#include <algorithm>
#include <string>

namespace whlfit {

namespace {

/// The first package that the set lacks, or has in a version that the lines rule out.
std::string unmet_by(const PackageSet& set, const RequirementsFile& own,
                     const Environment& target) {
  const AskedVersions asked(own, target);
  const auto left_out = own.left_out();
  for (const auto& [place, line, editable] : own.lines) {
    const auto* package = find_package(set, line.name);
    if (!line.name.empty() && line.applies(target.markers()) && !has(left_out, line.name) &&
        (package == nullptr ||
         (package->version && !asked.of(line.name).allows(*package->version)))) {
      return line.name;
    }
  }
  return {};
}

bool is_same_index(const std::string& locked, const std::string& named) {
  const auto plain = [](const std::string& url) {
    return without_login(url.substr(0, url.find_last_not_of('/') + 1));
  };
  // A folder is written from the lock's own.
  return is_http(locked) || is_http(named) ? plain(locked) == plain(named)
                                           : locked.empty() == named.empty();
}

bool is_from_same_place(const LockedPackage& package, Requirement line,
                        const RequirementsFile& own) {
  for (const auto* limits : {&own.constraints, &own.overrides}) {
    for (const auto& limit : *limits) {
      line.url = limit.name == line.name && !limit.url.empty() ? limit.url : line.url;
    }
  }
  return package.from == LockedPackage::From::url && !package.wheels.empty()
             ? tidy_file_name(package.wheels[0].url) == tidy_file_name(line.url)
             : line.url.empty() == (package.from == LockedPackage::From::index);
}

/// Over a constraint, an override or an exclusion that has come, changed or gone.
std::string stale_for_limits(const std::string& lock, const PackageSet& set,
                             const RequirementsFile& own, const ProjectJob& job) {
  const auto overruled = overruled_in_uv_lock(lock);
  if (!overruled) {
    return {};
  }
  const AskedVersions asked({.constraints = own.constraints, .overrides = own.overrides},
                            job.target);
  for (const auto& package : set) {
    if (has(own.exclusions, package.name) ||
        (package.version && !asked.of(package.name).allows(*package.version))) {
      return package.name;
    }
  }
  for (const auto& name : *overruled) {
    if (!has(own.exclusions, name) &&
        std::ranges::count(own.overrides, name, &Requirement::name) == 0) {
      return name;
    }
  }
  return {};
}

/// Over what the projects in its folders require, such as a workspace's members.
std::string stale_for_folders(const PackageSet& set, const RequirementsFile& own,
                              const Environment& target) {
  RequirementsFile all{
      .overrides = own.overrides, .exclusions = own.exclusions, .markers = target.markers()};
  for (const auto& package : set) {
    if (const auto path = package.sources.url + "/pyproject.toml";
        package.from == LockedPackage::From::folder && is_file(path) && lists_dependencies(path) &&
        !leaves_dependencies_to_build(path)) {
      read_pyproject_as_dependency(path, {}, all);
    }
  }
  return unmet_by(set, all, target);
}

}  // namespace

std::string stale_in(const std::string& lock, const RequirementsFile& own, const ProjectJob& job) {
  auto set = read_lock_file(lock, job.services.settings.selection, job.target.markers());
  auto needs = needs_in_uv_lock(lock);
  for (const auto& [place, line, editable] : own.lines) {
    const auto* package = find_package(set, line.name);
    const auto index = own.pinned_indexes.find(line.name);
    const auto need = needs.extract(line.name);
    if (package != nullptr && line.applies(job.target.markers()) &&
        (!is_from_same_place(*package, line, own) ||
         (need &&
          !is_same_index(need.mapped(), index == own.pinned_indexes.end() ? "" : index->second)))) {
      return line.name;
    }
  }
  if (auto name = unmet_by(set, own, job.target); !name.empty()) {
    return name;
  }
  if (auto name = stale_for_limits(lock, set, own, job); !name.empty()) {
    return name;
  }
  // A member may require the root, which the set leaves out.
  set.push_back({project_in(dir_name(absolute_path(lock))).name});
  return needs.empty() ? stale_for_folders(set, own, job.target) : needs.begin()->first;
}

Problems behind_its_project(const std::string& folder, const ProjectJob& job) {
  const auto file = find_project_file(folder, Locks::last);
  if (project_kind_of(file) == ProjectKind::pylock) {
    return {};
  }
  const auto name =
      unmet_by(read_lock_file(job.files[0], job.services.settings.selection, job.target.markers()),
               job.services.read_requirements({file}, job.empty_target(), absolute_path(folder)),
               job.target);
  return name.empty()
             ? Problems()
             : Problems{{LockIsStale{name, std::string(base_name(file))}, Certainty::possible}};
}

}  // namespace whlfit
