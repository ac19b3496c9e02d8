#include "whlfit/gather/wheel/editable.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/target/host_files.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr size_t k_most_mapped = 100'000;

/// Where the install does not say, a package starts where the __init__.py files do.
std::string likely_name(const FileSystem& disk, const std::string& path) {
  auto root = dir_name(path);
  while (root.size() > 1 && disk.is_file(root + "/__init__.py")) {
    root = dir_name(root);
  }
  return module_name(path.substr(root.size() + 1));
}

/// All that is not a folder. No link is followed.
Strings all_below(const FileSystem& disk, const std::string& folder) {
  Strings paths;
  for (const auto& entry : disk.entries(folder)) {
    const auto path = join_path(folder, entry.name);
    append(paths, entry.is_folder && !entry.is_link ? all_below(disk, path) : Strings{path});
  }
  return paths;
}

/// It is the first path in meson-python's import hook.
std::string meson_build_folder(const Distribution& package) {
  static const Regex quoted(R"(['"](?<path>/[^'"\s][^'"\n]+)['"])");
  const auto hook = disk_of(package).read(
      join_path(package.site, "_" + replace_all(package.name, "-", "_") + "_editable_loader.py"));
  const auto match = hook ? quoted.search(*hook) : std::nullopt;
  return match ? (*match)["path"] : "";
}

std::map<std::string, std::string> files_from_meson(const Distribution& package) {
  const auto folder = meson_build_folder(package);
  const auto path = folder + "/meson-info/intro-install_plan.json";
  const auto plan = folder.empty() ? std::nullopt : disk_of(package).read(path);
  std::map<std::string, std::string> files;
  try {
    for (const auto& [kind, entries] : JsonView::parse(plan.value_or("{}"), path).members()) {
      for (const auto& [file, entry] : entries.members()) {
        // The import builds what is not there.
        if (const auto to = entry["destination"].text();
            to.starts_with("{py_") && !disk_of(package).real_path(file).empty()) {
          files.emplace(file, cut(to, "/").second);
        }
      }
    }
  } catch (const Error&) {
    return {};  // The sources are then searched as if nothing told.
  }
  return files;
}

}  // namespace

std::string direct_url_of(const Distribution& package) {
  try {
    const auto text = disk_of(package).read(package.info_folder + "/direct_url.json");
    const auto json = JsonView::parse(text.value_or("{}"), "direct_url.json");
    return with_sha256(json["url"].text(), json["archive_info"]["hashes"]["sha256"].text());
  } catch (const Error&) {
    return package.info_folder;
  }
}

std::string editable_folder(const Distribution& package) {
  const auto text = disk_of(package).read(package.info_folder + "/direct_url.json");
  if (!text || !contains(*text, "editable")) {
    return {};
  }
  try {
    const auto json = JsonView::parse(*text, "direct_url.json");
    return json["dir_info"]["editable"].flag()
               ? disk_of(package).path_for(local_path(json["url"].text()))
               : "";
  } catch (const Error&) {
    return {};
  }
}

std::string folder_that_is_gone(const Distribution& package) {
  auto sources = editable_folder(package);
  if (sources.empty() || !disk_of(package).is_folder(sources)) {
    return sources;
  }
  const auto build = meson_build_folder(package);
  return disk_of(package).is_folder(build) ? "" : build;
}

Strings folders_on_path(const FileSystem& disk, const Strings& files, const std::string& site) {
  Strings folders;
  for (const auto& file : files) {
    const auto text = file.ends_with(".pth") && dir_name(file) == site ? disk.text(file) : "";
    for (const auto line : split(text, '\n')) {
      if (!trim(line).empty()) {
        folders.push_back(normal_path(join_path(site, disk.path_for(trim(line)))));
      }
    }
  }
  return folders;
}

std::map<std::string, std::string> served_files(const Distribution& package, const Strings& files) {
  auto served = files_from_meson(package);
  for (const auto& root : folders_on_path(disk_of(package), files, package.site)) {
    const bool is_tree = base_name(root).starts_with("__editable__.");
    for (const auto& path : is_tree ? all_below(disk_of(package), root) : Strings()) {
      const auto real = disk_of(package).real_path(path);
      served.emplace(real.empty() ? path : real, path.substr(root.size() + 1));
    }
  }
  return served;
}

ModuleNames::ModuleNames(const Distribution& package, const Strings& files)
    : m_disk(&disk_of(package)), m_sources(normal_path(editable_folder(package))) {
  if (m_sources.empty()) {
    return;
  }
  m_real_sources = m_disk->real_path(m_sources);
  // The import hooks of setuptools, hatchling and scikit-build-core all write a name, then its
  // path.
  static const Regex mapped(R"(['"](?<name>[\w.]+)['"]\s*[:,]\s*['"](?<path>/[^'"]+)['"])");
  for (const auto& path : files) {
    const auto text = dir_name(path) == package.site && !has_library_name(path, m_disk->system())
                          ? m_disk->text(path)
                          : "";
    for (const auto& match : mapped.search_all(text, k_most_mapped)) {
      add_place(match["name"], match["path"]);
    }
  }
  add_roots(folders_on_path(*m_disk, files, package.site));
  for (const auto& [path, installed] : served_files(package, files)) {
    if (m_disk->is_folder(path)) {
      add_place(module_name(installed + "/__init__.py"), path);
    } else {
      m_files.emplace(m_disk->real_path(path), module_name(installed));
    }
  }
  const auto is_placed = [&](const std::string& path) {
    return is_under(path, m_sources) && !name_by_place(path).empty();
  };
  if (std::ranges::none_of(files, is_placed)) {
    m_places.clear();
  }
}

/// As Python does: the first package or module of a name counts, and else every plain folder.
void ModuleNames::add_roots(const Strings& roots) {
  std::map<std::string, std::string> first_roots;
  std::multimap<std::string, std::string> plain_folders;
  for (const auto& root : roots) {
    for (const auto& entry : m_disk->list(root)) {
      const auto path = join_path(root, entry);
      const auto file = m_disk->is_folder(path) ? path + "/__init__.py" : path;
      const auto name = module_name(entry + file.substr(path.size()));
      if (name.empty() || (!file.ends_with(".py") && !has_module_name(file))) {
        continue;
      }
      if (!m_disk->is_file(file)) {
        plain_folders.emplace(name, path);
      } else if (first_roots.try_emplace(name, root).first->second == root) {
        add_place(name, file);
        if (file != path) {
          m_packages.insert(name);
        }
      }
    }
  }
  for (const auto& [name, folder] : plain_folders) {
    if (!first_roots.contains(name)) {
      add_place(name, folder);
    }
  }
}

/// Links are followed, since a folder on the path may hold them.
void ModuleNames::add_place(const std::string& name, const std::string& path) {
  auto real = m_disk->real_path(path);
  if (real.empty()) {
    real = join_path(m_disk->real_path(dir_name(path)), base_name(path));
  }
  m_places.emplace(m_disk->is_folder(real) ? real : without_ending(real), name);
}

std::string ModuleNames::name_by_place(const std::string& path) const {
  const auto real = without_ending(m_real_sources + path.substr(m_sources.size()));
  for (auto place = real; place.size() > 1; place = dir_name(place)) {
    if (const auto found = m_places.find(place); found != m_places.end()) {
      return module_name(replace_all(found->second, ".", "/") + real.substr(place.size()) +
                         "/__init__.py");
    }
  }
  return {};
}

std::string ModuleNames::of(const std::string& path) const {
  if (!path.starts_with('/')) {
    return module_name(path);
  }
  if (const auto found = m_files.find(m_files.empty() ? "" : m_disk->real_path(path));
      found != m_files.end()) {
    return found->second;
  }
  if (!is_under(path, m_sources)) {
    return {};
  }
  if (m_places.empty() && m_files.empty()) {
    return likely_name(*m_disk, path);
  }
  // Python would take old/demo as old.demo, but it is only a copy of the package.
  const auto name = name_by_place(path);
  const auto likely = likely_name(*m_disk, path);
  const auto top = cut(likely, ".").first;
  return m_packages.contains(top) && cut(name, ".").first != top ? "" : name;
}

bool ModuleNames::is_stray(const std::string& path) const {
  return !m_sources.empty() && is_under(path, m_sources) && of(path).empty();
}

}  // namespace whlfit
