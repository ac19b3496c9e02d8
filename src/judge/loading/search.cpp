// Where the loader looks for a library, in the order of glibc's _dl_map_object.

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"  // IWYU pragma: associated
#include "whlfit/model/library.hpp"

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

std::string Process::expand(const std::string& entry, const LoadedObject& owner) const {
  if (!contains(entry, "$")) {
    return entry.empty() ? "." : entry;
  }
  // Nearly all are like this, and an environment's libraries ask tens of thousands of times.
  constexpr std::string_view k_origin = "$ORIGIN";
  if (const size_t slash = owner.path.rfind('/');
      entry.starts_with(k_origin) && entry.rfind('$') == 0 && slash != std::string::npos) {
    return owner.path.substr(0, std::max<size_t>(slash, 1)).append(entry, k_origin.size());
  }
  auto path = entry;
  const auto fill = [&](const std::string& token, const std::string& value) {
    path = replace_all(replace_all(path, "${" + token + "}", value), "$" + token, value);
  };
  fill("ORIGIN", dir_name(owner.path));
  fill("PLATFORM", *m_shared->machine.arch);
  fill("LIB", m_shared->default_folders.front().substr(1));
  return path;
}

/// A copy that is tuned for this processor comes before the plain one.
Strings Process::paths_in(const std::string& folder, const std::string& name) const {
  const auto& machine = m_shared->machine;
  const auto tuned = folder + "/glibc-hwcaps";
  Strings paths;
  if (machine.glibc() >= m_shared->rules.system.hwcaps_from && !store().list(tuned).empty()) {
    // Of a processor that is unknown, only the level that nearly all have is assumed.
    for (int level = machine.loader.isa_level.value_or(2); level >= 2; --level) {
      if (auto path = fmt::format("{}/x86-64-v{}/{}", tuned, level, name); store().open(path)) {
        paths.push_back(std::move(path));
      }
    }
  }
  paths.push_back(folder + (folder.ends_with('/') ? "" : "/") + name);
  return paths;
}

void Process::walk_search(const std::string& name, const LoadedObject& requester,
                          const Visitor& visit) const {
  if (is_windows()) {
    walk_dll_search(name, requester, visit);
    return;
  }
  using Kind = SearchRule::Kind;
  bool stopped = false;
  const auto look = [&](const SearchRule& rule, const std::string& path) {
    stopped = stopped || visit({rule, path, store().open(path)});
  };
  const auto look_in = [&](const SearchRule& rule, const Strings& folders,
                           const LoadedObject& owner) {
    for (size_t i = 0; i < folders.size() && !stopped; ++i) {
      for (const auto& path : paths_in(expand(folders[i], owner), name)) {
        look(rule, path);
      }
    }
  };
  if (contains(name, "/")) {
    look({Kind::own_path}, expand(name, requester));
    return;
  }

  const auto& link = requester.library->linkage;
  const auto* program = m_objects.front();
  if (!link.runpath) {
    // RPATH is inherited down the chain of needs, and the program's serves all.
    std::vector<const LoadedObject*> chain;
    for (const auto* object = &requester; object != nullptr; object = object->loader) {
      chain.push_back(object);
    }
    add_unique(chain, program);
    for (const auto* object : chain) {
      if (!object->library->linkage.runpath) {
        look_in({Kind::rpath, object->name()}, object->library->linkage.rpath, *object);
      }
    }
  }
  look_in({Kind::library_path}, m_shared->machine.loader.library_path, *program);
  if (link.runpath) {
    look_in({Kind::runpath, requester.name()}, *link.runpath, requester);
  }
  if (stopped) {
    return;
  }
  for (const auto& path : store().cached(name)) {
    if (!link.no_default_folders || !has(m_shared->default_folders, dir_name(path))) {
      look({Kind::cache}, path);
    }
  }
  if (!link.no_default_folders) {
    look_in({Kind::default_folders}, m_shared->default_folders, requester);
  }
}

/// The loader passes over a file for another processor, but stops at a damaged one.
bool Process::ends_search(const SearchStep& step) const {
  return step.found && (step.found->linkage.damaged || fits_machine(*step.found));
}

std::vector<SearchStep> Process::search(const std::string& name,
                                        const LoadedObject& requester) const {
  std::vector<SearchStep> steps;
  walk_search(name, requester, [&](SearchStep step) {
    steps.push_back(std::move(step));
    return false;
  });
  return steps;
}

std::optional<SearchStep> Process::find(const std::string& name,
                                        const LoadedObject& requester) const {
  auto key = requester.path + '\0' + name;
  if (const auto known = m_searches->ends.find(key); known != m_searches->ends.end()) {
    return known->second;
  }
  std::optional<SearchStep> last;
  walk_search(name, requester, [&](SearchStep step) {
    if (ends_search(step)) {
      last = std::move(step);
    }
    return last.has_value();
  });
  // An inherited RPATH depends on who loaded the requester.
  if (requester.library->linkage.runpath ||
      (last && last->rule == SearchRule{SearchRule::Kind::rpath, requester.name()})) {
    m_searches->ends.emplace(std::move(key), last);
  }
  return last;
}

}  // namespace whlfit
