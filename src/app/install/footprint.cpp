#include "whlfit/app/install/footprint.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/sharing.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// The wrappers that an installer makes for a package's entry points. pip removes them too, whether
/// or not they are recorded.
Strings script_names(const Distribution& package, const Environment& target) {
  auto names = list_folder(package.info_folder + "/scripts");
  const auto text = try_read_file(package.info_folder + "/entry_points.txt").value_or("");
  bool is_in_scripts = false;
  for (const auto line : split(text, '\n')) {
    if (trim(line).starts_with('[')) {
      is_in_scripts = contains(line, "console_scripts") || contains(line, "gui_scripts");
    } else if (is_in_scripts && contains(line, "=")) {
      names.emplace_back(trim(cut(line, "=").first));
    }
  }
  if (package.name == "pip") {
    append(names, {"pip3", "pip" + target.python->version.minor().str()});
  }
  return names;
}

/// Everything that pip or uv may take for part of a package that setup.py installed.
Strings files_without_record(const Distribution& package) {
  if (package.site.ends_with(".egg")) {
    return files_under(package.site);
  }
  auto files = files_under(package.info_folder);
  const auto listed = try_read_file(package.info_folder + "/installed-files.txt").value_or("");
  for (const auto line : split(trim(listed), '\n')) {
    append(files, files_under(normal_path(join_path(package.info_folder, trim(line)))));
  }
  for (const auto& top :
       words(try_read_file(package.info_folder + "/top_level.txt").value_or(""))) {
    for (const char* suffix : {"", ".py", ".pyc", ".pyo"}) {
      append(files, files_under(join_path(package.site, top + suffix)));
    }
  }
  return files;
}

/// Every installed copy, hidden ones too, that the installer will take out.
std::vector<Distribution> copies_to_remove(const std::set<std::string>& names,
                                           const Destination& destination,
                                           const Environment& target) {
  std::vector<Distribution> copies;
  for (const auto& folder : target.python->paths) {
    const auto site = real_path(folder);
    const bool is_local = is_under(site, destination.data) || site == destination.site;
    // Outside a virtual environment, pip removes a package from wherever it finds it.
    const bool is_in_reach =
        is_local || (!target.python->is_virtual() && !destination.is_users && is_writable(site));
    for (auto& package :
         is_in_reach && !site.empty() ? every_distribution_in(site) : std::vector<Distribution>()) {
      // Someone's own sources have an egg-info without a version, and installers only unlink them.
      const bool is_checkout = site != destination.site &&
                               package.info_folder.ends_with(".egg-info") &&
                               std::ranges::count(base_name(package.info_folder), '-') == 1;
      if (names.contains(package.name) && !is_checkout) {
        copies.push_back(std::move(package));
      }
    }
  }
  return copies;
}

void add_written(Footprint& footprint, const std::vector<Incoming>& incoming, const Stage& stage,
                 const Destination& destination, const Environment& target) {
  const auto add = [&](const std::string& path, const std::string& package) {
    footprint.written.emplace(path, package);
    if (destination.compiled_site != destination.site && is_under(path, destination.site)) {
      footprint.written.emplace(destination.compiled_site + path.substr(destination.site.size()),
                                package);
    }
  };
  for (const auto& [change, staged, files, choice] : incoming) {
    for (const auto& file : files) {
      add(stage.destination_of(file), change.name);
    }
    for (const auto& name : script_names(staged, target)) {
      add(normal_path(join_path(destination.scripts, name)), change.name);
    }
  }
  // uv installs a wheel's files whether or not its RECORD lists them.
  for (const auto& file : files_under(stage.prefix())) {
    if (file != stage.prefix() + "/lib64") {
      add(stage.destination_of(file), "");
    }
  }
  // uv makes this at its first install, and leaves it.
  if (const auto lock = destination.data + "/.lock";
      target.python->is_virtual() && !status_at(lock) && is_writable(destination.data)) {
    add(lock, "");
  }
}

void add_removed(Footprint& footprint, const std::set<std::string>& names,
                 const Destination& destination, const Environment& target) {
  for (const auto& package : copies_to_remove(names, destination, target)) {
    const bool has_record = is_file(package.info_folder + "/RECORD");
    auto paths = has_record ? recorded_files(package) : files_without_record(package);
    paths.push_back(package.info_folder);
    for (const auto& path : paths) {
      for (const auto& file : files_under(path)) {
        (has_record ? footprint.removed : footprint.at_risk).emplace(file, package.name);
      }
    }
  }
  for (const auto& name : names) {
    const auto* package = target.package(name);
    for (const auto& script : package != nullptr ? script_names(*package, target) : Strings()) {
      footprint.at_risk.emplace(normal_path(join_path(destination.scripts, script)), name);
    }
  }
  // These link a package in from its sources, or from a zipped egg.
  for (const auto& name : list_folder(destination.site)) {
    const auto package =
        normal_name(name.substr(0, name.ends_with(".egg") ? name.find('-') : name.rfind('.')));
    if (name == "easy-install.pth" ||
        ((name.ends_with(".egg-link") || name.ends_with(".egg")) && names.contains(package))) {
      for (const auto& file : files_under(join_path(destination.site, name))) {
        footprint.at_risk.emplace(file, names.contains(package) ? package : "");
      }
    }
  }
}

void add_bytecode(Footprint& footprint) {
  Footprint::Files folders;
  Footprint::Files found;
  for (const auto* files : {&footprint.removed, &footprint.at_risk, &footprint.written}) {
    for (const auto& [path, package] : *files) {
      // uv clears the bytecode of every folder that it removes a file from.
      if (files != &footprint.written || path.ends_with(".py")) {
        folders.emplace(dir_name(path), package);
      }
      if (files == &footprint.removed && path.ends_with(".py")) {
        found.emplace(path + "c", package);
        found.emplace(path + "o", package);
      }
    }
  }
  for (const auto& [folder, package] : folders) {
    for (const auto& file : files_under(folder + "/__pycache__")) {
      found.emplace(file, package);
    }
  }
  footprint.at_risk.merge(found);
}

}  // namespace

Footprint footprint_of(const std::vector<Incoming>& incoming,
                       const std::vector<Distribution>& outgoing, const Stage& stage,
                       const Destination& destination, const Environment& target,
                       const Knowledge& rules) {
  std::set<std::string> names;
  for (const auto& package : incoming) {
    names.insert(package.change.name);
  }
  for (const auto& package : outgoing) {
    names.insert(package.name);
  }
  Footprint footprint;
  add_written(footprint, incoming, stage, destination, target);
  add_removed(footprint, names, destination, target);
  add_bytecode(footprint);
  add_owners(footprint, names, incoming, stage, destination, target, rules);
  return footprint;
}

void require_writable(const Footprint& footprint) {
  std::set<std::string> folders;
  for (const auto* files : {&footprint.written, &footprint.removed}) {
    for (const auto& [path, package] : *files) {
      if (auto [folder, is_new] = folders.insert(dir_name(path)); is_new && !is_writable(*folder)) {
        fail_usage(fmt::format("installing {} would change {}, which you may not write to", package,
                               *folder),
                   "Install as its owner, or into a virtual environment of your own.");
      }
    }
  }
}

std::set<std::string> files_that_go(const Footprint& footprint) {
  std::set<std::string> files;
  for (const auto* some : {&footprint.removed, &footprint.at_risk}) {
    for (const auto& [path, package] : *some) {
      if (!package.empty() && !footprint.owners.contains(path)) {
        files.insert(path);
      }
    }
  }
  return files;
}

std::map<std::string, std::string> modules_that_go(const Footprint& footprint,
                                                   const std::string& site) {
  const auto top_of = [&](const std::string& path) {
    const auto inside = is_under(path, site) ? path.substr(site.size() + 1) : "";
    return inside.substr(0, inside.find_first_of("./"));
  };
  std::map<std::string, std::string> modules;
  for (const auto& [path, package] : footprint.removed) {
    if (path.ends_with(".py") || has_module_name(path)) {
      modules.emplace(top_of(path), package);
    }
  }
  modules.erase("");
  for (const auto* staying : {&footprint.written, &footprint.owners}) {
    for (const auto& [path, package] : *staying) {
      modules.erase(top_of(path));
    }
  }
  return modules;
}

}  // namespace whlfit
