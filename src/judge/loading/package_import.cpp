#include "whlfit/judge/loading/package_import.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/modules.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/judge/loading/failing_parts.hpp"
#include "whlfit/judge/loading/importance.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/trials.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

template <typename Missing, typename Name>
Strings distinct(const std::vector<Missing>& list, const Name& name) {
  std::set<std::string> names;
  for (const auto& missing : list) {
    names.insert(name(missing));
  }
  return {names.begin(), names.end()};
}

class Importer : ImportScene {
 public:
  explicit Importer(const ImportScene& scene) : ImportScene(scene), m_code(scene.facts) {}

  PackageImport run() && {
    const bool is_tied = is_tied_to_torch(facts, target, rules);
    const bool links_torch = std::ranges::any_of(facts.binary_list(), [&](const Binary& binary) {
      return binary.library && rules.torch.is_linked_by(*binary.library);
    });
    const auto uses_torch = [&](const Binary& asking) {
      const auto* code = is_tied || links_torch ? nullptr : m_code.get(asking.path);
      return code == nullptr || reach_in(code->outside, k_torch) >= Reach::guarded;
    };
    const auto plan = plan_loading(facts, target, uses_torch, rules);
    const bool declares_torch = is_tied || plan.follows_torch;
    m_import.starts_with_torch = declares_torch || links_torch || facts.name() == k_torch ||
                                 rules.cuda.is_package(facts.name());
    auto trials = try_libraries(plan.steps, m_import.starts_with_torch, *this, m_code);
    for (auto& trial : trials) {
      trial.flaw = flaw_of_module(*trial.binary, facts, target);
    }
    m_import.meets_torch =
        m_import.starts_with_torch || std::ranges::any_of(trials, &Trial::after_torch);
    const auto weights = weigh_trials(trials, declares_torch, *this, m_code);

    for (size_t index = 0; index < trials.size(); ++index) {
      if (trials[index].role != Role::program) {
        report(trials[index], weights[index]);
      }
    }
    append(m_import.flaws, plan.gaps);
    append(m_import.remarks,
           describe_failing_parts(trials, weights, startup.process(m_import.starts_with_torch),
                                  *this));
    ask_for_unread(trials);
    add_shared_static_tls();
    add_remarks();
    if (!m_code.wanted_for().empty()) {
      m_import.unread.push_back({NotRead::Part::python_code, m_code.wanted_for()});
    }
    return std::move(m_import);
  }

 private:
  LibraryResult result_of(const Trial& trial, bool required) const {
    LibraryResult library{
        .path = trial.binary->path, .required = required, .is_module = trial.binary->python_module};
    if (!trial.binary->library) {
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
    const bool lacks_driver_here = trial.awaits_driver && trial.awaited.empty() &&
                                   target.gpus.origin() != Origin::option &&
                                   !target.python->is_described() && !target.is_windows();
    if (trial.result.fails() || lacks_driver_here) {
      library.loads = false;
    } else if (trial.missing_libraries.empty() && trial.result.undecided.empty() &&
               trial.awaited.empty() && !trial.awaits_reading) {
      library.loads = true;
    }
    library.only_with_torch = !trial.only_with_torch.empty();
    library.standalone = library.loads == true && !trial.after_siblings && !library.only_with_torch;
    return library;
  }

  void report(const Trial& trial, Importance weight) {
    // Members that differ only by chance are each needed, so their GPU code is judged apart.
    const bool is_one_of_many = weight == Importance::variant && trial.is_by_gpu;
    m_import.libraries.push_back(result_of(
        trial, weight == Importance::required || (weight == Importance::variant &&
                                                  !is_one_of_many && trial.binary->python_module)));
    if (weight < Importance::variant) {
      return;
    }
    m_import.used.push_back(trial.binary);
    if (is_one_of_many) {
      m_import.families[trial.binary] = trial.family;
    }
    if (trial.flaw) {
      m_import.flaws.push_back(*trial.flaw);
    }
    if (is_one_of_many || (trial.loads_through_sibling && trial.result.fails())) {
      return;
    }
    if (trial.result.fails() || !trial.result.undecided.empty() || !trial.result.refusals.empty()) {
      m_import.failures.add(trial.result);
    }
    if (trial.fails()) {
      return;
    }
    m_loading.push_back(&trial);
    for (const auto& package : trial.awaited) {
      add_unique(m_awaited, package);
    }
    m_out_of_reach.insert(trial.out_of_reach.begin(), trial.out_of_reach.end());
    note_import_order(trial);
  }

  /// Whether the import needs an unread library cannot be told either, unless the rules say so.
  void ask_for_unread(const std::vector<Trial>& trials) {
    const bool one_awaits = std::ranges::any_of(m_loading, &Trial::awaits_reading);
    for (const auto& trial : trials) {
      if (!trial.binary->library && (trial.role < Role::passed_over || one_awaits)) {
        m_import.unread.push_back({NotRead::Part::library, trial.binary->path});
      }
    }
  }

  /// A module in a package comes after the package's own `import torch`; one at the top does not.
  void note_import_order(const Trial& trial) {
    const auto path = installed_path(trial.binary->path);
    if (!trial.only_with_torch.empty() && !has_cause<ImportTorchFirst>(m_import.remarks)) {
      m_import.remarks.emplace_back(
          ImportTorchFirst{name_as_part(*trial.binary), trial.only_with_torch}, Certainty::remark);
    }
    if (!target.torch || !m_import.starts_with_torch || contains(path, "/") ||
        !trial.binary->python_module || !trial.missing_libraries.empty()) {
      return;
    }
    if (const auto alone = Process(startup.bare).open(path_of(*trial.binary), {.verify = false});
        !alone.libraries.empty()) {
      m_import.remarks.emplace_back(ImportTorchFirst{module_name(path), alone.libraries[0].name},
                                    Certainty::remark);
    }
  }

  /// Libraries that each fit into the spare thread-local storage may not fit into it together.
  void add_shared_static_tls() {
    auto takers = m_loading;
    std::erase_if(takers, [](const Trial* trial) {
      return !trial->binary->library || trial->binary->library->linkage.static_tls == 0;
    });
    if (takers.size() < 2 || !m_import.failures.refusals.empty()) {
      return;
    }
    Process process = startup.process(m_import.starts_with_torch);
    for (const auto* trial : takers) {
      if (const auto refusals = process.open(path_of(*trial->binary), {}).refusals;
          !refusals.empty()) {
        m_import.remarks.push_back(refusals[0].with(Certainty::possible));
        return;
      }
    }
  }

  void add_remarks() {
    auto& remarks = m_import.remarks;
    // The rules know what NVIDIA's libraries export. Any other's symbols must be compared.
    const auto is_nvidias = [&](const std::string& package) {
      return rules.cuda.brings_libraries(package);
    };
    for (const auto& [library, package] : m_out_of_reach) {
      if (const auto* code = is_nvidias(package) ? m_code.get(library) : nullptr;
          code != nullptr &&
          !leads_to(*code, {library, std::string(cut(package, "-").first)}, rules)) {
        remarks.emplace_back(LibraryOutOfReach{library, package}, Certainty::possible);
      }
    }
    const auto others = std::ranges::stable_partition(m_awaited, is_nvidias);
    if (others.begin() != m_awaited.begin()) {
      remarks.emplace_back(DependenciesBringLibraries{{m_awaited.begin(), others.begin()}},
                           Certainty::remark);
    }
    if (!others.empty()) {
      remarks.emplace_back(AwaitsDependency{{others.begin(), others.end()}, target.is_judged_again},
                           Certainty::open);
    }
    if (std::ranges::any_of(m_loading, [](const Trial* trial) {
          return trial->awaits_driver && trial->awaited.empty();
        })) {
      remarks.emplace_back(ImportsOnlyWithDriver{}, Certainty::remark);
    }
  }

  CodeOnDemand m_code;
  std::vector<const Trial*> m_loading;  ///< Those that count, and do not fail.
  std::map<std::string, std::string> m_out_of_reach;
  Strings m_awaited;
  PackageImport m_import;
};

}  // namespace

PackageImport import_package(const ImportScene& scene) {
  return Importer(scene).run();
}

}  // namespace whlfit
