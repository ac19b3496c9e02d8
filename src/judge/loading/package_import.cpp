#include "whlfit/judge/loading/package_import.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_loaded_by_hand = 20;
constexpr size_t k_most_siblings_asked = 500;

template <typename Missing, typename Name>
Strings distinct(const std::vector<Missing>& list, const Name& name) {
  std::set<std::string> names;
  for (const auto& missing : list) {
    names.insert(name(missing));
  }
  return {names.begin(), names.end()};
}

/// One step of the plan, and how it went.
struct Trial : LoadStep {
  LoadResult result;                                ///< Without the libraries that are excused.
  Strings missing_libraries;                        ///< With them.
  std::map<std::string, std::string> out_of_reach;  ///< From library to the package that brings it.
  bool awaits_package = false;
  bool awaits_driver = false;
  bool after_siblings = false;
  bool loads_through_sibling = false;
  bool awaits_reading = false;  ///< A library that was not read may give it what it lacks.
  bool required = false;

  bool fails() const { return result.fails() && !loads_through_sibling; }
};

/// An allocator that lacks static thread-local storage is there for LD_PRELOAD, which finds room
/// for it.
bool is_for_preloading(const Trial& trial) {
  const auto lacks_storage = [](const Problem& problem) {
    const auto* refused = problem.as<LibraryRefused>();
    return refused != nullptr && refused->reason == LibraryRefused::Reason::static_tls;
  };
  return !trial.binary->python_module &&
         std::ranges::any_of(trial.result.refusals, lacks_storage) &&
         trial.binary->elf->exports(SymbolQuery("malloc")).value_or(false);
}

class Importer {
 public:
  Importer(const WheelFacts& facts, const Startup& startup, const Environment& target,
           std::span<const std::string> dependencies, const Knowledge& rules)
      : m_facts(facts),
        m_startup(startup),
        m_target(target),
        m_dependencies(dependencies),
        m_rules(rules) {
    for (auto& step : plan_loading(facts, target, rules)) {
      m_trials.push_back({std::move(step)});
    }
    for (auto& trial : m_trials) {
      m_by_name.emplace(base_name(trial.binary->path), &trial);
      if (const auto& elf = trial.binary->elf) {
        m_by_name.emplace(elf->linkage.soname, &trial);
        m_by_library.emplace(elf.get(), &trial);
      } else {
        m_unread_paths.push_back(trial.binary->path);
      }
    }
  }

  PackageImport run() {
    // Dependencies come last, since by then it is known which of them load through their users.
    for (auto& trial : m_trials) {
      if (trial.binary->elf && trial.role != Role::program && trial.role != Role::dependency) {
        try_loading(trial);
        trial.role = is_for_preloading(trial) ? Role::optional : trial.role;
      }
    }
    for (auto& trial : m_trials) {
      if (trial.binary->elf && trial.role == Role::dependency) {
        try_loading(trial);
      }
    }
    settle_required();
    settle_variants();
    for (const auto& trial : m_trials) {
      if (trial.role != Role::program) {
        report(trial);
      }
    }
    ask_for_unread();
    add_shared_static_tls();
    add_remarks();
    return std::move(m_import);
  }

 private:
  std::string path_of(const Trial& trial) const {
    return m_facts.path_in(m_target.site(), *trial.binary);
  }

  /// Null for a library that is not the package's.
  Trial* trial_of(const LoadedObject& object) const {
    const auto found = m_by_library.find(object.library.get());
    return found == m_by_library.end() ? nullptr : found->second;
  }

  /// Nothing where the package's code has not been searched for it, which this then asks for.
  std::optional<Mention> mention_of(const std::string& path) {
    const auto found = m_facts.mentions.find(path);
    if (found == m_facts.mentions.end()) {
      m_import.unread.push_back({NotRead::Part::python_code, path});
      return std::nullopt;
    }
    return found->second;
  }

  bool may_be_loaded_by_hand(const std::string& path) {
    return mention_of(path).value_or(Mention::exact) == Mention::exact;
  }

  /// A library that another module finds by itself is loaded once the package has imported that
  /// module.
  bool comes_with_other_module(const Trial& wanted, const Trial& asking) {
    return std::ranges::any_of(m_trials, [&](const Trial& other) {
      if (&other == &asking || &other == &wanted || !other.binary->python_module) {
        return false;
      }
      const auto [scope, is_new] = m_scopes.try_emplace(&other);
      if (is_new) {
        scope->second = Process(m_startup.with_torch).open(path_of(other), {.verify = false}).scope;
      }
      return std::ranges::find(scope->second, wanted.binary->elf, &LoadedObject::library) !=
                 scope->second.end() &&
             may_be_loaded_by_hand(other.binary->path);
    });
  }

  /// The sibling that would supply what is missing, if the package's own code loads it first.
  const Trial* sibling_to_load_first(const Trial& trial, const std::vector<const Trial*>& loaded) {
    std::vector<const Trial*> candidates;
    for (const auto& missing : trial.result.libraries) {
      if (const auto sibling = m_by_name.find(missing.name); sibling != m_by_name.end()) {
        candidates.push_back(sibling->second);
      }
    }
    if (!trial.result.symbols.empty() && m_trials.size() < k_most_siblings_asked) {
      const auto& symbol = trial.result.symbols[0].symbol;
      const SymbolQuery query(symbol.name, symbol.version);
      for (const auto& other : m_trials) {
        if (other.binary->elf && other.binary->elf->exports(query).value_or(false)) {
          candidates.push_back(&other);
        }
      }
    }
    const auto found = std::ranges::find_if(candidates, [&](const Trial* candidate) {
      return !has(loaded, candidate) && (may_be_loaded_by_hand(candidate->binary->path) ||
                                         comes_with_other_module(*candidate, trial));
    });
    return found == candidates.end() ? nullptr : *found;
  }

  void try_loading(Trial& trial) {
    std::vector<const Trial*> last_to_first{&trial};
    while (true) {
      Process process = m_startup.with_torch;
      trial.result = {};
      for (const auto* step : last_to_first | std::views::reverse) {
        trial.result.add(process.open(path_of(*step), {.global = step != &trial}));
      }
      const auto* sibling = trial.fails() && last_to_first.size() < k_most_loaded_by_hand
                                ? sibling_to_load_first(trial, last_to_first)
                                : nullptr;
      if (sibling == nullptr) {
        break;
      }
      last_to_first.push_back(sibling);
      trial.after_siblings = true;
    }

    if (!m_unread_paths.empty()) {
      allow_for_unread(trial);
    }

    // A dependency inherits its user's search path, so it may load there and not alone.
    for (const auto* object : trial.result.scope) {
      if (auto* sibling = trial_of(*object); sibling != nullptr && sibling != &trial &&
                                             sibling->role == Role::dependency &&
                                             !trial.result.fails()) {
        sibling->loads_through_sibling = true;
      }
    }
    trial.missing_libraries =
        distinct(trial.result.libraries, [](const auto& missing) { return missing.name; });
    std::erase_if(trial.result.libraries,
                  [&](const auto& missing) { return excuse(missing, trial); });
  }

  /// A library that was not read may load a sibling first, or lend one its search path. It cannot
  /// stand in for torch or Python, though.
  void allow_for_unread(Trial& trial) const {
    auto& result = trial.result;
    const size_t before = result.libraries.size() + result.symbols.size();
    std::erase_if(result.libraries, [&](const LoadResult::MissingLibrary& missing) {
      return trial.role == Role::dependency || m_by_name.contains(missing.name);
    });
    std::erase_if(result.symbols, [&](const LoadResult::MissingSymbol& missing) {
      const auto& name = missing.symbol.name;
      return trial.role == Role::dependency ||
             (!m_rules.torch.is_symbol(name) && !is_python_symbol(name));
    });
    trial.awaits_reading = result.libraries.size() + result.symbols.size() < before;
  }

  /// Notes what the trial waits for, where the library will be there when it counts.
  bool excuse(const LoadResult::MissingLibrary& missing, Trial& trial) {
    if (m_rules.cuda.is_driver_library(missing.name) && !m_target.has_gpu_at_hand()) {
      trial.awaits_driver = true;
      return true;
    }
    // What torch brings is known only once it is chosen.
    const auto package = m_rules.torch.is_library(missing.name)
                             ? ""
                             : package_bringing(missing, m_dependencies, m_target.site(), m_rules);
    if (package.empty()) {
      return false;
    }
    trial.awaits_package = true;
    add_unique(m_awaited, package);
    const bool torch_loads_it = std::ranges::find(m_startup.torch_result.libraries, missing.name,
                                                  &LoadResult::MissingLibrary::name) !=
                                m_startup.torch_result.libraries.end();
    if (!torch_loads_it && !searches_other_packages(missing, m_target.site())) {
      trial.out_of_reach.emplace(missing.name, package);
    }
    return true;
  }

  void require(Trial& trial) {
    trial.required = true;
    for (const auto* object : trial.result.scope) {
      if (auto* sibling = trial_of(*object)) {
        sibling->required = true;
      }
    }
  }

  void settle_required() {
    // Where nothing is plainly required and nothing loads, the package is no use, so all count.
    const bool has_core = std::ranges::any_of(m_trials, [](const Trial& trial) {
      return trial.role == Role::required ||
             (trial.role != Role::program && trial.role != Role::optional && !trial.result.fails());
    });
    for (auto& trial : m_trials) {
      const auto& binary = *trial.binary;
      bool required = trial.role == Role::required;
      if (trial.role == Role::unreferenced) {
        // It is a plug-in only once the package's code is seen not to name it.
        const bool may_be_named = trial.fails() || !binary.damage.empty()
                                      ? mention_of(binary.path) > Mention::none
                                      : !m_facts.mentions.contains(binary.path);
        const bool is_test_input =
            binary.elf->linkage.damaged && m_rules.is_among_test_files(binary.path);
        required = (!has_core && !is_test_input) || may_be_named;
      } else if (trial.role == Role::dependency) {
        // A torch extension that only optional siblings need is still the package's core.
        required = !has_core || (binary.elf && m_rules.torch.is_linked_by(*binary.elf));
      }
      if (required && !trial.required) {
        require(trial);
      }
    }
  }

  /// Where no member of a family loads, the one that comes nearest speaks for it.
  void settle_variants() {
    std::map<std::string, std::vector<Trial*>> families;
    for (auto& trial : m_trials) {
      if (trial.role == Role::variant) {
        families[trial.family].push_back(&trial);
      }
    }
    for (const auto& [family, members] : families) {
      auto* nearest = std::ranges::min(members, {}, [](const Trial* trial) {
        return std::pair{trial->result.fails(), trial->result.libraries.size()};
      });
      if (nearest->result.fails()) {
        require(*nearest);
      }
    }
  }

  LibraryResult result_of(const Trial& trial) const {
    LibraryResult library{.path = trial.binary->path, .required = trial.required};
    if (!trial.binary->elf) {
      return library;
    }
    if (trial.loads_through_sibling && trial.result.fails()) {
      library.loads = true;
      return library;
    }
    library.missing_libraries = trial.missing_libraries;
    library.missing_versions =
        distinct(trial.result.versions, [](const auto& missing) { return missing.name; });
    library.missing_symbols =
        distinct(trial.result.symbols, [](const auto& missing) { return missing.symbol.name; });
    const bool lacks_driver_here = trial.awaits_driver && !trial.awaits_package &&
                                   m_target.gpus.origin() != Origin::option &&
                                   !m_target.python->is_described();
    if (trial.result.fails() || lacks_driver_here) {
      library.loads = false;
    } else if (trial.missing_libraries.empty() && trial.result.undecided.empty() &&
               !trial.awaits_reading) {
      library.loads = true;
    }
    library.standalone = library.loads == true && !trial.after_siblings;
    return library;
  }

  void report(const Trial& trial) {
    m_import.libraries.push_back(result_of(trial));
    if (!trial.required && !(trial.role == Role::variant && !trial.fails())) {
      if (trial.fails()) {
        m_failing_optional.emplace_back(base_name(trial.binary->path));
      }
      return;
    }
    m_import.used.push_back(trial.binary);
    if (trial.role == Role::variant) {
      m_import.families[trial.binary] = trial.family;
    }
    if (!trial.required || (trial.loads_through_sibling && trial.result.fails())) {
      return;
    }
    m_import.failures.add(trial.result);
    if (trial.fails()) {
      return;
    }
    m_needs_driver = m_needs_driver || (trial.awaits_driver && !trial.awaits_package);
    m_out_of_reach.insert(trial.out_of_reach.begin(), trial.out_of_reach.end());
    if (trial.binary->python_module && trial.missing_libraries.empty()) {
      note_import_order(trial);
    }
  }

  /// Whether the import needs an unread library cannot be told either, unless the rules say so.
  void ask_for_unread() {
    const bool one_awaits = std::ranges::any_of(
        m_trials, [](const Trial& trial) { return trial.required && trial.awaits_reading; });
    for (const auto& trial : m_trials) {
      if (!trial.binary->elf && (trial.role != Role::optional || one_awaits)) {
        m_import.unread.push_back({NotRead::Part::library, trial.binary->path});
      }
    }
  }

  /// A module in a package comes after the package's own `import torch`; one at the top does not.
  void note_import_order(const Trial& trial) {
    const auto path = installed_path(trial.binary->path);
    if (!m_target.torch || contains(path, "/")) {
      return;
    }
    if (const auto alone = Process(m_startup.bare).open(path_of(trial), {.verify = false});
        !alone.libraries.empty()) {
      m_import.remarks.emplace_back(
          ImportTorchFirst{std::string(cut(path, ".").first), alone.libraries[0].name},
          Certainty::remark);
    }
  }

  /// Libraries that each fit into the spare thread-local storage may not fit into it together.
  void add_shared_static_tls() {
    const auto takes_some = [](const Trial& trial) {
      return trial.required && trial.binary->elf && trial.binary->elf->linkage.static_tls > 0;
    };
    if (std::ranges::count_if(m_trials, takes_some) < 2 || !m_import.failures.refusals.empty()) {
      return;
    }
    Process process = m_startup.with_torch;
    for (const auto& trial : m_trials | std::views::filter(takes_some)) {
      if (const auto refusals = process.open(path_of(trial), {}).refusals; !refusals.empty()) {
        m_import.remarks.push_back(refusals[0].with(Certainty::possible));
        return;
      }
    }
  }

  void add_remarks() {
    auto& remarks = m_import.remarks;
    for (const auto& [library, package] : m_out_of_reach) {
      // A package that names the library, or imports the one that has it, may load it by hand.
      if (mention_of(library) == Mention::none) {
        remarks.emplace_back(LibraryOutOfReach{library, package}, Certainty::possible);
      }
    }
    if (!m_awaited.empty()) {
      remarks.emplace_back(DependenciesBringLibraries{m_awaited}, Certainty::remark);
    }
    if (m_needs_driver) {
      remarks.emplace_back(ImportsOnlyWithDriver{}, Certainty::remark);
    }
    if (!m_failing_optional.empty() && !m_facts.is_installed()) {
      remarks.emplace_back(OptionalLibrariesFail{m_failing_optional}, Certainty::remark);
    }
  }

  const WheelFacts& m_facts;
  const Startup& m_startup;
  const Environment& m_target;
  std::span<const std::string> m_dependencies;
  const Knowledge& m_rules;
  std::vector<Trial> m_trials;
  std::map<std::string, Trial*, std::less<>> m_by_name;
  std::map<const Library*, Trial*> m_by_library;
  std::map<const Trial*, std::vector<const LoadedObject*>> m_scopes;
  std::map<std::string, std::string> m_out_of_reach;
  Strings m_unread_paths;
  Strings m_awaited;
  Strings m_failing_optional;
  bool m_needs_driver = false;
  PackageImport m_import;
};

}  // namespace

PackageImport import_package(const WheelFacts& facts, const Startup& startup,
                             const Environment& target, std::span<const std::string> dependencies,
                             const Knowledge& rules) {
  return Importer(facts, startup, target, dependencies, rules).run();
}

}  // namespace whlfit
