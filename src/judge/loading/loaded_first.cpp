#include "whlfit/judge/loading/loaded_first.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/suppliers.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/cuda.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_siblings_asked = 500;

/// Those of the major that the package asks for. Where nothing tells that, those which its code
/// spells out, or else any.
Strings sonames_opened(const CudaLibrary& library, uint64_t major, const PythonCode& code) {
  if (const auto asked = library.sonames.find(major); asked != library.sonames.end()) {
    return asked->second;
  }
  Strings spelled;
  for (const auto& [name, reach] : code.named) {
    if (name.starts_with(library.name + ".so.") && reach >= Reach::guarded) {
      spelled.push_back(name);
    }
  }
  return spelled.empty() ? library.all_sonames() : spelled;
}

}  // namespace

LoadedFirst::LoadedFirst(const std::vector<Trial>& trials, const Process& usual_start,
                         const ImportScene& scene, CodeOnDemand& code)
    : ImportScene(scene), m_trials(trials), m_usual_start(usual_start), m_code(code) {
  for (const auto& trial : trials) {
    m_by_name.emplace(library_key(base_name(trial.binary->path)), &trial);
    if (const auto& own = trial.binary->library) {
      m_by_name.emplace(own->linkage.soname, &trial);
    }
  }
}

std::string LoadedFirst::next_for(const Trial& trial, const Process& start, const Strings& loaded) {
  auto path = sibling_for(trial, loaded);
  path = path.empty() ? borrowed_for(trial, loaded) : path;
  return path.empty() ? cuda_library_for(trial, start, loaded) : path;
}

bool LoadedFirst::may_come_from_another(const LoadResult::MissingSymbol& missing) const {
  return !rules.torch.is_symbol(missing.symbol.name) && !is_python_symbol(missing.symbol.name);
}

bool LoadedFirst::may_be_loaded_first(const Trial& trial) {
  const auto& path = trial.binary->path;
  // delvewheel puts a package's DLLs in such a folder, and has the package add that to the search.
  if (target.is_windows() && contains(path, ".libs/")) {
    return true;
  }
  return m_code.reach_of(*trial.binary) != Reach::unseen ||
         m_code.get(path)->dll_folders != DllFolders::none;
}

/// A library that another one finds by itself is loaded once the package has loaded that one.
bool LoadedFirst::comes_with_other(const Trial& wanted, const Trial& asking) {
  return std::ranges::any_of(m_trials, [&](const Trial& other) {
    if (&other == &asking || &other == &wanted || !other.binary->python_module) {
      return false;
    }
    const auto [scope, is_new] = m_scopes.try_emplace(&other);
    if (is_new) {
      scope->second = Process(m_usual_start).open(path_of(*other.binary), {.verify = false}).scope;
    }
    return std::ranges::find(scope->second, wanted.binary->library, &LoadedObject::library) !=
               scope->second.end() &&
           may_be_loaded_first(other);
  });
}

/// The path of a sibling that would supply what is missing, and that the package loads first.
std::string LoadedFirst::sibling_for(const Trial& trial, const Strings& loaded) {
  std::vector<const Trial*> candidates;
  for (const auto& missing : trial.result.libraries) {
    if (const auto sibling = m_by_name.find(library_key(missing.name));
        sibling != m_by_name.end()) {
      candidates.push_back(sibling->second);
    }
  }
  const size_t named = candidates.size();
  // On Windows a symbol can come only from the DLL that it names.
  if (!trial.result.symbols.empty() && m_trials.size() < k_most_siblings_asked &&
      !target.is_windows()) {
    const auto& symbol = trial.result.symbols[0].symbol;
    const SymbolQuery query(symbol.name, symbol.version);
    for (const auto& other : m_trials) {
      if (other.binary->library && other.binary->library->exports(query).value_or(false)) {
        candidates.push_back(&other);
      }
    }
  }
  for (size_t index = 0; index < candidates.size(); ++index) {
    const auto& sibling = *candidates[index];
    if (!has(loaded, path_of(*sibling.binary)) &&
        (may_be_loaded_first(sibling) || comes_with_other(sibling, trial) ||
         (index >= named && gets_symbols_from_its_opener(trial)))) {
      return path_of(*sibling.binary);
    }
  }
  return {};
}

/// A library that the import does not open may be opened by a compiled module, which can make a
/// sibling's symbols global first. onnxruntime does so for its providers.
bool LoadedFirst::gets_symbols_from_its_opener(const Trial& trial) {
  return !trial.binary->python_module && may_come_from_another(trial.result.symbols[0]) &&
         std::ranges::any_of(facts.binary_list(), &Binary::python_module) &&
         m_code.reach_of(*trial.binary) <= Reach::later;
}

/// One of NVIDIA's that the library uses without linking to it, and that the import opens by
/// name.
std::string LoadedFirst::cuda_library_for(const Trial& trial, const Process& start,
                                          const Strings& loaded) {
  const auto* library = may_share_symbols(trial)
                            ? cuda_library_of(trial.result.symbols[0].symbol.name, rules)
                            : nullptr;
  if (library == nullptr || reach_in(facts.code->named, library->name) < Reach::guarded) {
    return {};
  }
  const auto major =
      split_cuda_suffix(facts.name()).second.value_or(cuda_major_of({trial.binary}, rules));
  for (const auto& name : sonames_opened(*library, major, *facts.code)) {
    const auto* copy = start.loaded(name);
    const auto path = copy != nullptr
                          ? copy->path
                          : start.find(name, *start.objects()[0]).value_or(SearchStep()).path;
    if (!path.empty() && !has(loaded, path)) {
      return path;
    }
  }
  return {};
}

/// Those of its dependencies' libraries that have the name, or the symbol, that it lacks first.
std::vector<const LentLibrary*> LoadedFirst::lenders_for(const Trial& trial) {
  if (!m_borrowed) {
    m_borrowed = libraries_of_dependencies(facts, dependencies, target);
  }
  std::vector<const LentLibrary*> lenders;
  for (const auto& missing : trial.result.libraries) {
    const auto [first, last] = m_borrowed->equal_range(library_key(missing.name));
    std::for_each(first, last, [&](const auto& entry) { lenders.push_back(&entry.second); });
  }
  if (lenders.empty() && !m_borrowed->empty() && may_share_symbols(trial)) {
    const auto& symbol = trial.result.symbols[0].symbol;
    for (const auto& [name, lent] : *m_borrowed | std::views::take(k_most_siblings_asked)) {
      const auto library = target.libraries->open(lent.path);
      if (library && library->exports(SymbolQuery(symbol.name, symbol.version)).value_or(false)) {
        lenders.push_back(&lent);
      }
    }
  }
  return lenders;
}

bool LoadedFirst::may_share_symbols(const Trial& trial) {
  const auto& result = trial.result;
  if (target.is_windows() || !result.libraries.empty() || result.symbols.empty() ||
      !std::ranges::all_of(result.symbols,
                           [&](const auto& missing) { return may_come_from_another(missing); })) {
    return false;
  }
  const auto* code = m_code.get(trial.binary->path);
  return code != nullptr && code->opens >= Reach::guarded;
}

/// As `sibling_for`, for a library of a dependency that is there.
std::string LoadedFirst::borrowed_for(const Trial& trial, const Strings& loaded) {
  auto lenders = lenders_for(trial);
  const auto* code = lenders.empty() ? nullptr : m_code.get(trial.binary->path);
  // A package that only holds libraries leaves it to its users to open them, in the right order.
  const bool is_opened_by_others =
      code != nullptr && code->opens == Reach::unseen &&
      m_code.reach_of(*trial.binary) == Reach::unseen &&
      std::ranges::none_of(facts.binary_list(), &Binary::python_module);
  std::erase_if(lenders, [&](const LentLibrary* lent) {
    return has(loaded, lent->path) ||
           (code != nullptr && !is_opened_by_others && !leads_to(*code, *lent, rules));
  });
  // A dependency may have a copy for each torch.
  const auto own_torch = std::ranges::find_if(lenders, [&](const LentLibrary* lent) {
    const auto named = torch_named_in(lent->inside);
    return named && target.torch && named->minor() == target.torch->version.minor();
  });
  if (own_torch != lenders.end()) {
    return (*own_torch)->path;
  }
  return lenders.empty() ? "" : lenders[0]->path;
}

}  // namespace whlfit
