#include "whlfit/judge/loading/loader.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/refusals.hpp"
#include "whlfit/judge/loading/suppliers.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_objects = 2000;

/// By length first, since paths start alike.
constexpr auto k_comes_before = [](std::string_view a, std::string_view b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
};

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

Strings default_folders_of(const Environment& target) {
  const auto triplet = "/" + *target.arch + "-linux-gnu";
  const auto paths = target.libraries->cached(k_libc);
  // A slim image may have no ld.so.cache.
  const auto is_there = [&](const char* root) {
    return target.libraries->open(root + triplet + "/" + k_libc) != nullptr;
  };
  const bool like_debian = paths.empty() ? is_there("/lib") || is_there("/usr/lib")
                                         : std::ranges::any_of(paths, [&](const std::string& path) {
                                             return contains(path, triplet);
                                           });
  if (like_debian) {
    return {"/lib" + triplet, "/usr/lib" + triplet, "/lib", "/usr/lib"};
  }
  return {"/lib64", "/usr/lib64"};
}

/// Whether what is known to be missing or unloadable explains why this symbol is.
Supplies is_accounted_for(const Import& symbol, const LoadedObject& user, const LoadResult& result,
                          const Knowledge& rules) {
  const bool version_missing =
      std::ranges::find(result.versions, symbol.version, &LoadResult::MissingVersion::name) !=
      result.versions.end();
  const bool one_is_unreadable = std::ranges::any_of(result.scope,
                                                     [](const LoadedObject* object) {
                                                       return object->library->linkage.damaged;
                                                     }) ||
                                 has_cause<WrongProcessor>(result.refusals);
  if (version_missing || (one_is_unreadable && !is_python_symbol(symbol.name))) {
    return Supplies::yes;
  }
  auto best = Supplies::no;
  for (size_t i = 0; i < result.libraries.size() && best != Supplies::yes; ++i) {
    best = std::max(best,
                    could_supply(result.libraries[i].name, symbol, user.library->linkage, rules));
  }
  return best;
}

/// Where one library's symbols are found.
struct Binding {
  struct Unbound {
    Import symbol;
    bool exports_unknown;  ///< A library in the scope could not be asked.
  };

  std::vector<const Library*> providers;
  std::vector<Unbound> unbound;
};

Binding look_up_symbols(const LoadedObject& user, const std::vector<const Library*>& scope) {
  auto wanted = user.library->wanted_symbols(scope);
  // Which library supplies a symbol does not matter here, so the likely ones are asked first.
  for (const auto* needed : user.needed) {
    wanted.look_in(*needed->library);
  }
  Binding binding{std::move(wanted.providers)};
  for (const auto& query : wanted.open) {
    bool exports_unknown = false;
    const auto offers = [&](const Library* library) {
      const auto answer = library->exports(query);
      exports_unknown = exports_unknown || !answer;
      return answer.value_or(false);
    };
    if (std::ranges::any_of(binding.providers, offers)) {
      continue;
    }
    if (const auto found = std::ranges::find_if(scope, offers); found != scope.end()) {
      binding.providers.push_back(*found);
    } else {
      binding.unbound.push_back(
          {{std::string(query.name), std::string(query.version)}, exports_unknown});
    }
  }
  return binding;
}

}  // namespace

void LoadResult::add(const LoadResult& other) {
  append(libraries, other.libraries);
  append(versions, other.versions);
  append(symbols, other.symbols);
  append(undecided, other.undecided);
  append(refusals, other.refusals);
  // Each opening has its own copy of a library, and one of them is enough.
  std::unordered_set<const Library*> known;
  for (const auto* object : scope) {
    known.insert(object->library.get());
  }
  for (const auto* object : other.scope) {
    if (!known.contains(object->library.get())) {
      scope.push_back(object);
    }
  }
}

Process::Process(const Environment& target, const Knowledge& rules)
    : m_shared(std::make_shared<Shared>(
          Environment{.arch = target.arch,
                      .system = target.system,
                      .libc = target.libc,
                      .loader = target.loader},
          rules, target.is_windows() ? Strings() : default_folders_of(target))),
      m_store(target.libraries) {
  const auto& path = target.python->binary;
  const auto interpreter = m_store->open(path);
  add({{}, path, interpreter ? interpreter : RecordedLibrary::unknown()}, nullptr);

  // Preloaded libraries come right after the program in every search for a symbol.
  LoadResult ignored;
  auto& program = m_shared->objects.front();
  for (const auto& name : m_shared->machine.loader.preload) {
    const size_t before = m_objects.size();
    if (const auto* object = require(name, program, ignored)) {
      program.needed.push_back(object);
    }
    if (m_objects.size() > before) {
      m_shared->objects.back().found_by = {SearchRule::Kind::preload};
    }
  }
  load_needs(0, m_shared->start);
  m_global = breadth_first(&program);
}

LoadResult Process::start_failures() const {
  auto result = m_shared->start;
  const auto* program = m_objects.front();
  if (const auto& loader = program->library->linkage.interpreter;
      !loader.empty() && !store().open(loader)) {
    result.libraries.insert(result.libraries.begin(), {loader, program, {{{}, loader}}});
  }
  for (const auto* object : m_objects) {
    verify_versions(*object, result);
    if (!fits_machine(*object->library)) {
      result.refusals.push_back(unloadable(object->path, object->library->linkage));
    }
  }
  return result;
}

Process Process::on(std::shared_ptr<LibraryStore> store) const {
  Process other = *this;
  other.m_store = std::move(store);
  other.m_searches = std::make_shared<Searches>();
  return other;
}

bool Process::fits_machine(const Library& library) const {
  const auto& link = library.linkage;
  return !link.damaged && (link.machine.empty() || link.machine == *m_shared->machine.arch);
}

const LoadedObject* Process::loaded(const std::string& name) const {
  const auto in_lower_case = is_windows() ? lower(name) : "";
  const std::string_view key = is_windows() ? in_lower_case : name;
  const auto found = std::ranges::lower_bound(m_names, key, k_comes_before, &Named::name);
  return found == m_names.end() || found->name != key ? nullptr : found->object;
}

/// The first object of a name keeps it.
void Process::add_name(std::string_view name, const LoadedObject* object) {
  const auto place = std::ranges::lower_bound(m_names, name, k_comes_before, &Named::name);
  if (place == m_names.end() || place->name != name) {
    m_names.insert(place, {name, object});
  }
}

const LoadedObject* Process::add(const SearchStep& step, const LoadedObject* loader) {
  const auto same = std::ranges::find(m_objects, step.found, &LoadedObject::library);
  if (same != m_objects.end()) {
    return *same;
  }
  if (m_objects.size() == k_most_objects) {
    fail_corrupt(fmt::format("it needs more than the limit of {} libraries", k_most_objects));
  }
  auto* object = &m_shared->objects.emplace_back(step.path, step.found, step.rule, loader);
  m_objects.push_back(object);
  if (is_windows()) {
    object->key = lower(object->name());
    add_name(object->key, object);
    return object;
  }
  add_name(object->path, object);
  if (const auto& soname = step.found->linkage.soname; !soname.empty()) {
    add_name(soname, object);
  }
  return object;
}

const LoadedObject* Process::require(const std::string& name, LoadedObject& requester,
                                     LoadResult& result) {
  // A name that is loaded already is taken before any search, even if it was loaded locally.
  if (const auto* object = loaded(name)) {
    return object;
  }
  auto step = find(name, requester);
  // The loader itself is there, even where it lies in no folder that it searches.
  if (const auto& loader = m_objects.front()->library->linkage.interpreter;
      !step && base_name(loader) == name && store().open(loader)) {
    step = {{}, loader, store().open(loader)};
  }
  if (!step) {
    if (result.libraries.size() < k_most_objects) {
      result.libraries.push_back({name, &requester, search(name, requester)});
    }
    return nullptr;
  }
  const auto* object = add(*step, &requester);
  add_name(name, object);
  return object;
}

void Process::load_needs(size_t first_new, LoadResult& result) {
  // This process's new objects are also the newest of the shared ones.
  const size_t shift = m_shared->objects.size() - m_objects.size();
  for (size_t index = first_new; index < m_objects.size(); ++index) {
    auto& object = m_shared->objects[index + shift];
    const auto load = [&](const Strings& names, LoadResult& failures) {
      for (const auto& name : names) {
        if (const auto* needed = require(name, object, failures)) {
          object.needed.push_back(needed);
        }
      }
    };
    LoadResult ignored;
    load(object.library->linkage.needed, result);
    load(object.library->linkage.filters, result);
    load(object.library->linkage.auxiliaries, ignored);
  }
}

LoadResult Process::open(const std::string& path, Mode mode) {
  LoadResult result;
  const SearchStep step{{}, path, store().open(path)};
  if (!step.found) {
    result.libraries.push_back({std::string(base_name(path)), m_objects.front(), {step}});
    return result;
  }
  const size_t first_new = m_objects.size();
  const auto* root = add(step, nullptr);
  const bool loadable = fits_machine(*step.found);
  if (loadable) {
    load_needs(first_new, result);
  }
  result.scope = breadth_first(root);

  const auto fresh = std::span(m_objects).subspan(first_new);
  for (const auto* object : fresh) {
    if (!fits_machine(*object->library)) {
      result.refusals.push_back(unloadable(object->path, object->library->linkage));
    }
  }
  if (mode.verify && loadable) {
    verify(fresh, result);
  }
  if (mode.global) {
    for (const auto* object : result.scope) {
      add_unique(m_global, object);
    }
  }
  return result;
}

void Process::verify(std::span<const LoadedObject* const> fresh, LoadResult& result) {
  if (is_windows()) {
    for (const auto* object : fresh) {
      verify_dll(*object, result);
    }
    return;
  }
  // A machine with another glibc has system libraries to match, whatever this one's need.
  const auto* libc = loaded(k_libc);
  const bool system_is_real = libc == nullptr || libc->library->is_real();
  const auto is_judged = [&](const LoadedObject* object) {
    const auto rule = object->found_by.kind;
    return system_is_real ||
           (rule != SearchRule::Kind::cache && rule != SearchRule::Kind::default_folders);
  };
  std::vector<const LoadedObject*> judged;
  std::ranges::copy_if(fresh, std::back_inserter(judged), is_judged);
  for (const auto* object : judged) {
    const auto& link = object->library->linkage;
    const Opening opening{.path = object->path,
                          .link = link,
                          .program = m_objects.front()->library->linkage,
                          .static_tls_used = m_static_tls_used};
    append(result.refusals, refusals_of(opening, m_shared->machine, m_shared->rules));
    m_static_tls_used += link.static_tls;
    verify_versions(*object, result);
  }
  verify_symbols(judged, result);
}

void Process::verify_versions(const LoadedObject& object, LoadResult& result) const {
  std::string_view asked;
  const LoadedObject* provider = nullptr;
  for (const auto& need : object.library->linkage.versions) {
    // The needs of one library come together.
    if (need.library != asked) {
      asked = need.library;
      provider = loaded(need.library);
    }
    if (provider != nullptr && !need.weak && !provider->library->has_version(need.name)) {
      result.versions.push_back({need.name, &object, provider});
    }
  }
}

void Process::verify_symbols(std::vector<const LoadedObject*> objects, LoadResult& result) {
  std::vector<const Library*> scope;
  for (const auto* list : {&m_global, &result.scope}) {
    for (const auto* member : *list) {
      add_unique(scope, member->library.get());
    }
  }
  std::erase_if(objects, [&](const LoadedObject* object) {
    const auto earlier = m_shared->providers.find(object->library);
    return !object->library->is_real() ||
           (earlier != m_shared->providers.end() &&
            std::ranges::all_of(earlier->second,
                                [&](const Library* library) { return has(scope, library); }));
  });

  // torch's own libraries want some ten thousand symbols, which is most of a short check.
  // For others a thread costs more than it saves.
  std::vector<Binding> bindings(objects.size());
  const bool is_torchs = std::ranges::any_of(objects, [&](const LoadedObject* object) {
    return m_shared->rules.torch.is_library(object->name());
  });
  parallel_for(objects.size(), is_torchs ? worker_count() : 1,
               [&](size_t index) { bindings[index] = look_up_symbols(*objects[index], scope); });

  const auto& rules = m_shared->rules;
  const bool one_is_unread = std::ranges::any_of(scope, &Library::is_unread);
  for (size_t index = 0; index < objects.size(); ++index) {
    const auto* object = objects[index];
    const auto& [providers, unbound] = bindings[index];
    if (unbound.empty()) {
      m_shared->providers[object->library] = {providers.begin(), providers.end()};
    }
    for (const auto& [symbol, exports_unknown] : unbound) {
      const auto accounted = is_accounted_for(symbol, *object, result, rules);
      if (accounted == Supplies::yes) {
        continue;
      }
      const bool undecided = accounted == Supplies::perhaps ||
                             (one_is_unread && !is_python_symbol(symbol.name)) ||
                             (exports_unknown && !rules.torch.is_symbol(symbol.name));
      (undecided ? result.undecided : result.symbols).push_back({symbol, object});
    }
  }
}

}  // namespace whlfit
