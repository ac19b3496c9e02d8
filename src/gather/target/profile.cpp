#include "whlfit/gather/target/profile.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/read_binary.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_format = 1;

class ProfileStore : public LibraryStore {
 public:
  explicit ProfileStore(const JsonView& json) {
    for (const auto& row : json["libraries"].items()) {
      const auto library = library_from_json(row);
      for (const auto& path : row["paths"].texts()) {
        m_files[path] = library;
      }
    }
    for (const auto& [name, paths] : json["cache"].members()) {
      m_cache[name] = paths.texts();
      for (const auto& path : m_cache[name]) {
        add_unread(path);
      }
    }
    for (const auto& path : json["other_files"].texts()) {
      add_unread(path);
    }
  }

  LibraryPtr open(const std::string& path) override {
    const auto found = m_files.find(normal_path(path));
    return found == m_files.end() ? nullptr : found->second;
  }

  Strings cached(const std::string& name) override { return m_cache[name]; }

 private:
  void add_unread(const std::string& path) {
    if (auto& library = m_files[normal_path(path)]; !library) {
      library = std::make_shared<RecordedLibrary>(Linkage(), std::vector<Import>(), std::nullopt);
    }
  }

  std::map<std::string, LibraryPtr> m_files;
  std::map<std::string, Strings> m_cache;
};

class SplitStore : public LibraryStore {
 public:
  SplitStore(std::shared_ptr<LibraryStore> machine, const Environment& live)
      : m_machine(std::move(machine)), m_live(live.libraries), m_python(live.python.value()) {}

  LibraryPtr open(const std::string& path) override {
    const auto normal = normal_path(path);
    const auto inside = [&](const std::string& folder) {
      return folder != "/usr" && is_under(normal, folder);
    };
    const bool live = normal == m_python.binary || base_name(normal).starts_with("libpython3") ||
                      inside(m_python.prefix) || inside(m_python.base_prefix) ||
                      std::ranges::any_of(m_python.paths, inside);
    return (live ? m_live : m_machine)->open(path);
  }

  Strings cached(const std::string& name) override {
    return (name.starts_with("libpython3") ? m_live : m_machine)->cached(name);
  }

 private:
  std::shared_ptr<LibraryStore> m_machine;
  std::shared_ptr<LibraryStore> m_live;
  Python m_python;
};

/// The libraries that a wheel is likely to need beyond those loaded already.
Strings likely_needs(const Environment& target) {
  Strings names = system_rules().glibc_libraries;
  for (const auto& [name, prefixes] : system_rules().base_libraries) {
    names.push_back(name);
  }
  names.emplace_back("libcuda.so.1");
  Strings paths;
  for (const auto& name : names) {
    append(paths, target.libraries->cached(name));
    for (const auto& folder : target.library_path) {
      paths.push_back(join_path(folder, name));
    }
    if (target.python) {
      paths.push_back(join_path(target.python->base_prefix, "lib/" + name));
    }
  }
  return paths;
}

Strings searched_folders(const Environment& target, const Strings& loaded) {
  Strings folders = target.library_path;
  if (target.python && target.python->base_prefix != "/usr") {
    folders.push_back(target.python->base_prefix + "/lib");
  }
  for (const auto& path : loaded) {
    if (is_under(path, target.site())) {
      add_unique(folders, dir_name(path));
    }
  }
  for (const auto& component : list_folder(target.site() + "/nvidia")) {
    add_unique(folders, fmt::format("{}/nvidia/{}/lib", target.site(), component));
  }
  return folders;
}

Json libraries_to_json(const Environment& target, Strings paths) {
  append(paths, likely_needs(target));
  std::vector<std::pair<LibraryPtr, Strings>> files;
  for (const auto& path : paths) {
    const auto library = target.libraries->open(path);
    if (!library || !library->is_real()) {
      continue;
    }
    auto known = std::ranges::find(files, library, &decltype(files)::value_type::first);
    if (known == files.end()) {
      known = files.insert(known, {library, {}});
    }
    add_unique(known->second, normal_path(path));
  }
  return Json::array(files, [](const auto& file) {
    return to_json(*file.first, false).set("paths", file.second);
  });
}

}  // namespace

void add_profile(Json& document, const Environment& target, const Strings& loaded) {
  auto cache = Json::object();
  DiskStore disk;
  for (const auto& [name, paths] : disk.loader_cache()) {
    auto known = target.libraries->cached(name);
    // ld.so.cache can outlive its files.
    std::erase_if(known, [&](const std::string& path) { return !is_file(path); });
    if (!known.empty()) {
      cache.set(name, known);
    }
  }
  Strings other_files;
  for (const auto& folder : searched_folders(target, loaded)) {
    for (const auto& name : list_folder(folder)) {
      if (has_library_name(name)) {
        other_files.push_back(normal_path(join_path(folder, name)));
      }
    }
  }

  document.set("profile", k_format);
  document.set("target", to_json(target));
  document.set("packages", Json::array(target.packages, [](const Distribution& package) {
                 Strings requirements = package.requires_dist;
                 std::erase_if(requirements, [&](const std::string& line) {
                   return contains(line, "extra ==") && package.name != "cuda-toolkit";
                 });
                 return Json::object({{"name", package.name},
                                      {"version", package.version},
                                      {"installer", package.installer},
                                      {"requires_dist", requirements}});
               }));
  document.set("loader", Json::object({{"library_path", target.library_path},
                                       {"preload", target.preload},
                                       {"exec_stack_allowed", target.exec_stack_allowed},
                                       {"torch_global", target.torch_global},
                                       {"system_known", target.system_known},
                                       {"libraries", libraries_to_json(target, loaded)},
                                       {"cache", cache},
                                       {"other_files", other_files}}));
}

Environment read_profile(const std::string& path) {
  const auto json = JsonView::parse(read_text_file(path), path);
  if (!json["profile"].present()) {
    throw Error(Error::Kind::unreadable, path + " is not a whlfit profile",
                "Make one with `whlfit env --json > profile.json`.");
  }
  if (json["profile"].number() > k_format) {
    json["profile"].fail("is newer than this whlfit reads; upgrade whlfit");
  }
  auto target = target_from_json(json["target"]);
  for (const auto& row : json["packages"].items()) {
    target.packages.push_back({row["name"].required_text(),
                               row["version"].text(),
                               row["requires_dist"].texts(),
                               {},
                               {},
                               row["installer"].text()});
  }
  const auto loader = json["loader"];
  target.library_path = loader["library_path"].texts();
  target.preload = loader["preload"].texts();
  target.exec_stack_allowed = loader["exec_stack_allowed"].flag();
  target.torch_global = loader["torch_global"].flag();
  target.system_known = loader["system_known"].flag();
  target.libraries = std::make_shared<ProfileStore>(loader);
  return target;
}

Environment with_live_python(Environment profile, const Environment& live) {
  profile.python = live.python;
  profile.torch = live.torch;
  profile.packages = live.packages;
  profile.libraries = std::make_shared<SplitStore>(profile.libraries, live);
  return profile;
}

}  // namespace whlfit
