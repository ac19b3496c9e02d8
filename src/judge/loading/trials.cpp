#include "whlfit/judge/loading/trials.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/loaded_first.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_tries = 30;

/// An allocator that lacks static thread-local storage is there for LD_PRELOAD, which finds room
/// for it.
bool is_for_preloading(const Trial& trial) {
  const auto lacks_storage = [](const Problem& problem) {
    const auto* refused = problem.as<LibraryRefused>();
    return refused != nullptr && refused->reason == LibraryRefused::Reason::static_tls;
  };
  return !trial.binary->python_module &&
         std::ranges::any_of(trial.result.refusals, lacks_storage) &&
         trial.binary->library->exports(SymbolQuery("malloc")).value_or(false);
}

/// One of those that are loaded beforehand may need another. Returns whether one was moved.
bool move_needed_first(Strings& last_to_first, const LoadResult& result) {
  const auto needed = std::ranges::find_if(
      last_to_first.begin() + 1, last_to_first.end(), [&](const std::string& path) {
        return std::ranges::find(result.libraries, base_name(path),
                                 &LoadResult::MissingLibrary::name) != result.libraries.end();
      });
  if (last_to_first.end() - needed < 2) {
    return false;
  }
  std::rotate(needed, needed + 1, last_to_first.end());
  return true;
}

std::vector<Trial> untried(const std::vector<LoadStep>& steps) {
  std::vector<Trial> trials;
  trials.reserve(steps.size());
  for (const auto& step : steps) {
    trials.push_back({step});
  }
  return trials;
}

class TrialRunner : ImportScene {
 public:
  TrialRunner(const std::vector<LoadStep>& steps, bool uses_torch, const ImportScene& scene,
              CodeOnDemand& code)
      : ImportScene(scene),
        m_code(code),
        m_uses_torch(uses_torch),
        m_trials(untried(steps)),
        m_first(m_trials, startup.process(uses_torch), scene, code) {
    for (auto& trial : m_trials) {
      if (const auto& own = trial.binary->library) {
        m_by_library.emplace(own.get(), &trial);
      } else {
        m_has_unread = true;
      }
    }
  }

  std::vector<Trial> run() && {
    // Those that others need come last, since by then it is known which load through their users.
    for (const bool is_needed : {false, true}) {
      for (auto& trial : m_trials) {
        if (trial.binary->library && trial.role != Role::program && trial.is_needed == is_needed &&
            !m_proved.contains(&trial)) {
          try_loading(trial);
          // An installed package's code is at hand, so all is tried again once that is read.
          if (facts.is_installed() && !m_uses_torch && trial.fails() &&
              m_code.get(trial.binary->path) == nullptr) {
            return std::move(m_trials);
          }
          trial.role = !is_needed && is_for_preloading(trial) ? Role::optional : trial.role;
        }
      }
    }
    return std::move(m_trials);
  }

 private:
  void load_from(const Process& start, Trial& trial) {
    Strings last_to_first{path_of(*trial.binary)};
    for (size_t tries = 1;; ++tries) {
      Process process = start;
      trial.result = {};
      for (const auto& path : last_to_first | std::views::reverse) {
        trial.result.add(process.open(path, {.global = &path != last_to_first.data()}));
      }
      trial.after_siblings = last_to_first.size() > 1;
      if (!trial.fails() || trial.role == Role::optional || tries == k_most_tries) {
        return;
      }
      auto first = m_first.next_for(trial, start, last_to_first);
      if (!first.empty()) {
        last_to_first.push_back(std::move(first));
      } else if (!move_needed_first(last_to_first, trial.result)) {
        return;
      }
    }
  }

  /// For a package that neither requires torch nor links to it. Its code may still import it, and
  /// people who use a GPU often have done so before they reach for a part that needs CUDA.
  void try_after_torch(Trial& trial) {
    const auto is_cudas = [&](const LoadResult::MissingLibrary& missing) {
      return rules.cuda.library(missing.name) != nullptr;
    };
    const auto& missing = trial.result.libraries;
    if (!missing.empty() && std::ranges::none_of(missing, [&](const auto& one) {
          return startup.with_torch.loaded(one.name) != nullptr;
        })) {
      return;
    }
    auto other = trial;
    other.after_torch = true;
    load_from(startup.with_torch, other);
    const auto lacks_cuda = std::ranges::find_if(missing, is_cudas);
    if (other.fails() && other.result.libraries.size() >= missing.size()) {
      return;
    }
    const auto* code = m_code.get(trial.binary->path);
    if (code == nullptr || reach_in(code->outside, k_torch) >= Reach::guarded) {
      trial = std::move(other);
    } else if (lacks_cuda != missing.end() && m_code.reach_of(*trial.binary) < Reach::surely) {
      other.only_with_torch = lacks_cuda->name;
      trial = std::move(other);
    }
  }

  void try_loading(Trial& trial) {
    load_from(startup.process(m_uses_torch), trial);
    if (trial.fails() && !m_uses_torch && target.torch) {
      try_after_torch(trial);
    }
    if (m_has_unread) {
      allow_for_unread(trial);
    }
    if (trial.fails()) {
      allow_for_upgrades(trial);
      allow_for_coming_cuda(trial);
      allow_for_shared_symbols(trial);
    }
    for (const auto& missing : trial.result.libraries) {
      add_unique(trial.missing_libraries, missing.name);
    }
    std::ranges::sort(trial.missing_libraries);
    std::erase_if(trial.result.libraries,
                  [&](const auto& missing) { return excuse(missing, trial); });
    allow_for_names_like_pythons(trial);

    for (const auto* object : trial.result.scope) {
      const auto sibling = m_by_library.find(object->library.get());
      if (sibling != m_by_library.end() && sibling->second != &trial) {
        trial.brings.push_back(sibling->second);
        // It inherits its user's search path, so it may load there and not alone.
        sibling->second->loads_through_sibling |=
            !trial.result.fails() && !sibling->second->binary->python_module;
        // Only an install needs to know whether it also loads alone.
        if (facts.is_installed() && sibling->second->role == Role::dependency &&
            !trial.result.fails() && trial.missing_libraries.empty() &&
            trial.result.undecided.empty()) {
          m_proved.insert(sibling->second);
        }
      }
    }
  }

  /// A library that was not read may load a sibling first, or lend one its search path.
  void allow_for_unread(Trial& trial) const {
    auto& result = trial.result;
    const size_t before = result.libraries.size() + result.symbols.size();
    std::erase_if(result.libraries, [&](const LoadResult::MissingLibrary& missing) {
      return trial.role == Role::dependency || m_first.is_sibling(missing.name);
    });
    std::erase_if(result.symbols, [&](const LoadResult::MissingSymbol& missing) {
      return trial.role == Role::dependency || m_first.may_come_from_another(missing);
    });
    trial.awaits_reading = result.libraries.size() + result.symbols.size() < before;
  }

  /// A dependency that is installed and too old will be replaced, so its symbols prove nothing.
  void allow_for_upgrades(Trial& trial) {
    auto& result = trial.result;
    for (const auto& [name, paths] : outdated_libraries()) {
      const auto is_its = [&](const LoadedObject* object) {
        return has(paths, normal_path(object->path));
      };
      if (std::ranges::any_of(result.scope, is_its)) {
        std::erase_if(result.versions,
                      [&](const auto& missing) { return is_its(missing.provider); });
        std::erase_if(result.symbols,
                      [&](const auto& missing) { return m_first.may_come_from_another(missing); });
        add_unique(trial.awaited, name);
      }
    }
  }

  /// Nor do those of the system's NCCL, say, where a newer one comes to a place that is searched
  /// first.
  void allow_for_coming_cuda(Trial& trial) const {
    auto& result = trial.result;
    const auto& start = startup.process(m_uses_torch || trial.after_torch);
    for (const auto* object : result.scope) {
      const auto package = package_replacing(*object, start, dependencies, target, rules);
      if (package.empty()) {
        continue;
      }
      const auto is_its = [&](const LoadResult::MissingSymbol& missing) {
        return std::ranges::any_of(rules.cuda.library(object->name())->symbols,
                                   [&](const std::string& start_of_name) {
                                     return missing.symbol.name.starts_with(start_of_name);
                                   });
      };
      const auto is_from_it = [&](const auto& missing) { return missing.provider == object; };
      if (std::erase_if(result.symbols, is_its) + std::erase_if(result.versions, is_from_it) > 0) {
        add_unique(trial.awaited, package);
      }
    }
  }

  const std::map<std::string, Strings>& outdated_libraries() {
    if (m_outdated) {
      return *m_outdated;
    }
    auto& by_package = m_outdated.emplace();
    for (const auto& name : dependencies) {
      if (const auto* old = rules.cuda.is_package(name) ? nullptr : target.package(name)) {
        by_package[name] = target.libraries->libraries_of(*old).value_or(Strings());
      }
    }
    return by_package;
  }

  void allow_for_shared_symbols(Trial& trial) {
    for (const auto& name : dependencies) {
      if (m_first.may_share_symbols(trial) &&
          !modules_surely_imported_of(*facts.code, name, rules).empty()) {
        trial.result.symbols.clear();
        add_unique(trial.awaited, name);
      }
    }
  }

  /// A module for the stable ABI lacks nothing of Python's. So a name like Python's is that of the
  /// library which it awaits or misses, as PyEnumMeta_Check is PySide6's.
  void allow_for_names_like_pythons(Trial& trial) const {
    const auto is_nvidias = [&](const std::string& name) {
      return rules.cuda.brings_libraries(name);
    };
    if (contains(trial.binary->path, ".abi3.") &&
        (!trial.result.libraries.empty() || !std::ranges::all_of(trial.awaited, is_nvidias))) {
      std::erase_if(trial.result.symbols,
                    [](const auto& missing) { return is_python_symbol(missing.symbol.name); });
    }
  }

  /// Notes what the trial waits for, where the library will be there when it counts.
  bool excuse(const LoadResult::MissingLibrary& missing, Trial& trial) const {
    if (rules.cuda.is_driver_library(missing.name) && !target.has_gpu_at_hand() &&
        !(target.has_only_amd_gpus() && target.gpus.origin() == Origin::option)) {
      trial.awaits_driver = true;
      return true;
    }
    // There is no record of the libraries that a ROCm torch brings.
    if (target.has_rocm_torch() && target.torch->described && rules.rocm.is_library(missing.name)) {
      return !rules.rocm.other_major_of(missing.name, target.torch->rocm());
    }
    // What torch brings is known only once it is chosen.
    const auto package = rules.torch.is_library(missing.name) || m_first.is_sibling(missing.name)
                             ? ""
                             : package_bringing(missing, facts, dependencies, target, rules);
    if (package.empty()) {
      return false;
    }
    add_unique(trial.awaited, package);
    const bool torch_loads_it = std::ranges::find(startup.torch_result.libraries, missing.name,
                                                  &LoadResult::MissingLibrary::name) !=
                                startup.torch_result.libraries.end();
    if (!torch_loads_it && !searches_other_packages(missing, target.site())) {
      trial.out_of_reach.emplace(missing.name, package);
    }
    return true;
  }

  CodeOnDemand& m_code;
  bool m_uses_torch;
  bool m_has_unread = false;
  std::vector<Trial> m_trials;
  LoadedFirst m_first;
  std::map<const Library*, Trial*> m_by_library;
  std::set<const Trial*> m_proved;
  std::optional<std::map<std::string, Strings>> m_outdated;
};

}  // namespace

const PythonCode* CodeOnDemand::get(const std::string& path) {
  if (m_facts.code) {
    return &*m_facts.code;
  }
  m_wanted_for = m_wanted_for.empty() ? path : m_wanted_for;
  return nullptr;
}

std::optional<Reach> CodeOnDemand::reach_of(const Binary& binary) {
  const auto* code = get(binary.path);
  if (code == nullptr) {
    return std::nullopt;
  }
  // A module's name may be any word, so a string is weak evidence of one.
  const auto named = reach_in(code->named, library_stem(binary.path));
  return std::max(reach_in(code->imported, binary.path),
                  binary.python_module ? std::min(named, Reach::later) : named);
}

std::vector<Trial> try_libraries(const std::vector<LoadStep>& steps, bool uses_torch,
                                 const ImportScene& scene, CodeOnDemand& code) {
  return TrialRunner(steps, uses_torch, scene, code).run();
}

}  // namespace whlfit
