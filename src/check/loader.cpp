#include "whlfit/check/loader.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_objects = 2000;
constexpr const char* k_cache = "ld.so.cache";
constexpr const char* k_default_folders = "default folders";

std::vector<const LoadedObject*> breadth_first(const LoadedObject* root) {
  std::vector<const LoadedObject*> scope{root};
  std::set<const LoadedObject*> seen{root};
  for (size_t i = 0; i < scope.size(); ++i) {
    for (const auto* needed : scope[i]->needed) {
      if (seen.insert(needed).second) {
        scope.push_back(needed);
      }
    }
  }
  return scope;
}

bool is_damaged(const Library& library) {
  return library.linkage.machine == MappedLibrary::k_damaged;
}

/// Whether a missing library or version is reason enough for this symbol's absence.
bool accounted_for(const Import& symbol, const LoadResult& result) {
  if (!symbol.version.empty() &&
      std::ranges::find(result.versions, symbol.version, &LoadResult::MissingVersion::name) !=
          result.versions.end()) {
    return true;
  }
  if (result.libraries.empty() && result.unloadable.empty()) {
    return false;
  }
  if (!is_torch_symbol(symbol.name)) {
    return !is_python_symbol(symbol.name);
  }
  // torch's own symbols are still worth naming while its libraries are all there.
  return !result.unloadable.empty() ||
         std::ranges::any_of(result.libraries, [](const auto& missing) {
           return cuda_rules().library(missing.name) == nullptr &&
                  !cuda_rules().is_driver_library(missing.name);
         });
}

}  // namespace

std::string LoadedObject::name() const {
  return std::string(base_name(path));
}

void LoadResult::add(const LoadResult& other) {
  append(libraries, other.libraries);
  append(versions, other.versions);
  append(symbols, other.symbols);
  append(undecided, other.undecided);
  append(exec_stack, other.exec_stack);
  append(unloadable, other.unloadable);
  for (const auto* object : other.scope) {
    add_unique(scope, object);
  }
}

Process::Process(const Environment& target, std::shared_ptr<LibraryStore> store)
    : m_shared(std::make_shared<Shared>(target, std::move(store))) {
  const auto triplet = "/" + target.arch + "-linux-gnu";
  const bool debian =
      std::ranges::any_of(m_shared->store->cached("libc.so.6"),
                          [&](const std::string& path) { return contains(path, triplet); });
  m_default_folders = debian ? Strings{"/lib" + triplet, "/usr/lib" + triplet, "/lib", "/usr/lib"}
                             : Strings{"/lib64", "/usr/lib64"};

  const auto& path = target.python.value().binary;
  auto interpreter = m_shared->store->open(path);
  if (!interpreter) {
    interpreter = std::make_shared<RecordedLibrary>(Linkage(), std::vector<Import>(), std::nullopt);
  }
  add({"", path, interpreter}, nullptr);
  // Preloaded libraries come right after the program in every search for a symbol.
  LoadResult ignored;
  auto& program = m_shared->objects.front();
  for (const auto& name : target.preload) {
    const size_t before = m_objects.size();
    if (const auto* object = require(name, program, ignored)) {
      program.needed.push_back(object);
    }
    if (m_objects.size() > before) {
      m_shared->objects.back().found_by = "LD_PRELOAD";
    }
  }
  load_needs(0, ignored);
  m_global = breadth_first(&program);
}

bool Process::fits_machine(const Library& library) const {
  return library.linkage.machine.empty() || library.linkage.machine == m_shared->target.arch;
}

const LoadedObject* Process::loaded(const std::string& name) const {
  const auto found = m_names.find(name);
  return found == m_names.end() ? nullptr : found->second;
}

std::string Process::expand(const std::string& entry, const LoadedObject& owner) const {
  if (!contains(entry, "$")) {
    return entry.empty() ? "." : entry;
  }
  const auto with = [](const std::string& text, const std::string& token,
                       const std::string& value) {
    return replace_all(replace_all(text, "${" + token + "}", value), "$" + token, value);
  };
  const auto path =
      with(with(entry, "ORIGIN", dir_name(owner.path)), "PLATFORM", m_shared->target.arch);
  return with(path, "LIB", m_default_folders.front().substr(1));
}

std::vector<SearchStep> Process::search(const std::string& name, const LoadedObject& requester,
                                        bool stop_at_first) const {
  std::vector<SearchStep> steps;
  bool done = false;
  const auto look = [&](const std::string& source, const std::string& path) {
    if (done) {
      return;
    }
    steps.push_back({source, path, store().open(path)});
    done = stop_at_first && steps.back().found &&
           (fits_machine(*steps.back().found) || is_damaged(*steps.back().found));
  };
  const auto look_in = [&](const std::string& source, const Strings& folders,
                           const LoadedObject& owner) {
    for (const auto& folder : folders) {
      look(source, join_path(expand(folder, owner), name));
    }
  };
  if (contains(name, "/")) {
    look("its path", expand(name, requester));
    return steps;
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
        look_in("RPATH of " + object->name(), object->library->linkage.rpath, *object);
      }
    }
  }
  look_in("LD_LIBRARY_PATH", m_shared->target.library_path, *program);
  if (link.runpath) {
    look_in("RUNPATH of " + requester.name(), *link.runpath, requester);
  }
  if (done) {
    return steps;
  }
  for (const auto& path : store().cached(name)) {
    if (!link.no_default_folders || !has(m_default_folders, dir_name(path))) {
      look(k_cache, path);
    }
  }
  if (!link.no_default_folders) {
    look_in(k_default_folders, m_default_folders, requester);
  }
  return steps;
}

const LoadedObject* Process::add(const SearchStep& step, const LoadedObject* loader) {
  const auto same = std::ranges::find(m_objects, step.found, &LoadedObject::library);
  if (same != m_objects.end()) {
    return *same;
  }
  if (m_objects.size() == k_most_objects) {
    fail_corrupt(fmt::format("it needs more than the limit of {} libraries", k_most_objects));
  }
  const auto* object = &m_shared->objects.emplace_back(step.path, step.found, step.source, loader);
  m_objects.push_back(object);
  m_names.emplace(step.path, object);
  if (const auto& soname = step.found->linkage.soname; !soname.empty()) {
    m_names.emplace(soname, object);
  }
  return object;
}

const LoadedObject* Process::require(const std::string& name, LoadedObject& requester,
                                     LoadResult& result) {
  // A name that is loaded already is taken before any search, even if it was loaded locally.
  if (const auto* object = loaded(name)) {
    return object;
  }
  auto steps = search(name, requester, true);
  if (steps.empty() || !steps.back().found ||
      !(fits_machine(*steps.back().found) || is_damaged(*steps.back().found))) {
    if (result.libraries.size() < k_most_objects) {
      result.libraries.push_back({name, &requester, std::move(steps)});
    }
    return nullptr;
  }
  const auto* object = add(steps.back(), &requester);
  m_names.emplace(name, object);
  return object;
}

void Process::load_needs(size_t first_new, LoadResult& result) {
  // This process's new objects are also the newest of the shared ones.
  const size_t shift = m_shared->objects.size() - m_objects.size();
  for (size_t index = first_new; index < m_objects.size(); ++index) {
    auto& object = m_shared->objects[index + shift];
    for (const auto& name : object.library->linkage.needed) {
      if (const auto* needed = require(name, object, result)) {
        object.needed.push_back(needed);
      }
    }
  }
}

LoadResult Process::open(const std::string& path, Mode mode) {
  LoadResult result;
  const auto library = store().open(path);
  if (!library) {
    result.libraries.push_back(
        {std::string(base_name(path)), m_objects.front(), {{"its path", path, nullptr}}});
    return result;
  }
  const size_t first_new = m_objects.size();
  const auto* root = add({"its path", path, library}, nullptr);
  if (fits_machine(*library)) {
    load_needs(first_new, result);
  }
  result.scope = breadth_first(root);

  const std::span fresh(m_objects.begin() + static_cast<long>(first_new), m_objects.end());
  for (const auto* object : fresh) {
    if (!fits_machine(*object->library)) {
      result.unloadable.push_back(object);
    }
  }
  if (mode.verify && fits_machine(*library)) {
    // A machine with another glibc has system libraries to match, whatever this one's need.
    const auto* libc = loaded("libc.so.6");
    const auto is_judged = [&](const LoadedObject* object) {
      return libc == nullptr || libc->library->is_real() ||
             (object->found_by != k_cache && object->found_by != k_default_folders);
    };
    for (const auto* object : fresh | std::views::filter(is_judged)) {
      verify(*object, result);
    }
    for (const auto* object : fresh | std::views::filter(is_judged)) {
      verify_symbols(*object, result);
    }
  }
  if (mode.global) {
    for (const auto* object : result.scope) {
      add_unique(m_global, object);
    }
  }
  return result;
}

void Process::verify(const LoadedObject& object, LoadResult& result) {
  const auto& target = m_shared->target;
  const auto& link = object.library->linkage;
  if (link.exec_stack && target.libc >= system_rules().exec_stack_refused_from &&
      !target.exec_stack_allowed && !m_objects.front()->library->linkage.exec_stack) {
    result.exec_stack.push_back(&object);
  }
  for (const auto& need : link.versions) {
    if (const auto* provider = loaded(need.library);
        provider != nullptr && !need.weak && !provider->library->has_version(need.name)) {
      result.versions.push_back({need.name, &object, provider});
    }
  }
}

void Process::verify_symbols(const LoadedObject& object, LoadResult& result) {
  std::vector<const Library*> scope;
  for (const auto* list : {&m_global, &result.scope}) {
    for (const auto* member : *list) {
      scope.push_back(member->library.get());
    }
  }
  const auto in_scope = [&](const Library* library) { return has(scope, library); };
  if (const auto earlier = m_shared->providers.find(object.library.get());
      earlier != m_shared->providers.end() && std::ranges::all_of(earlier->second, in_scope)) {
    return;
  }

  std::vector<const Library*> providers;
  bool all_found = true;
  for (const auto& symbol : object.library->imports()) {
    if (symbol.weak) {
      continue;
    }
    const SymbolQuery query(symbol.name, symbol.version);
    bool unknown = false;
    const auto offers = [&](const Library* library) {
      const auto answer = library->exports(query);
      unknown = unknown || !answer;
      return answer.value_or(false);
    };
    // Which library supplies a symbol does not matter here, so the likely ones are asked first.
    if (std::ranges::any_of(providers, offers)) {
      continue;
    }
    if (const auto found = std::ranges::find_if(scope, offers); found != scope.end()) {
      providers.push_back(*found);
      continue;
    }
    all_found = false;
    if (accounted_for(symbol, result)) {
      continue;
    }
    (unknown && !is_torch_symbol(symbol.name) ? result.undecided : result.symbols)
        .push_back({symbol, &object});
  }
  if (all_found) {
    m_shared->providers[object.library.get()] = {providers.begin(), providers.end()};
  }
}

}  // namespace whlfit
