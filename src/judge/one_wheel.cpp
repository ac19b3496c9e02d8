#include "whlfit/judge/one_wheel.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/borrowings.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/checks/indirect_pins.hpp"
#include "whlfit/judge/checks/installability.hpp"
#include "whlfit/judge/checks/label_truth.hpp"
#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/judge/checks/modules.hpp"
#include "whlfit/judge/checks/name_claims.hpp"
#include "whlfit/judge/checks/own_checks.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/checks/right_project.hpp"
#include "whlfit/judge/checks/windows.hpp"
#include "whlfit/judge/left_open.hpp"
#include "whlfit/judge/loading/load_failures.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/judge/loading/missing_library.hpp"
#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/judge/wheel_on_gpus.hpp"
#include "whlfit/judge/wheel_work.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Part = NotRead::Part;

class WheelJudge {
 public:
  WheelJudge(const WheelFacts& facts, const Setting& setting, const Knowledge& rules)
      : m_facts(facts),
        m_setting(setting),
        m_target(setting.target),
        m_rules(rules),
        m_work{facts, setting.target, rules} {}

  WheelAssessment run() {
    const auto refused_gpus =
        judge_gpu_limits(m_facts.name(), m_facts.version(), m_target, m_rules);
    m_work.gpu_refused = has_failure(refused_gpus);
    if (m_facts.binaries) {
      judge_binaries();
    } else {
      judge_by_name();
    }
    if (!m_facts.is_installed() && !m_facts.location.empty()) {
      add(judge_installability(m_facts, m_setting.tags, m_target, m_rules));
    }
    if (has_code(m_work.problems, Code::wheel_tag)) {
      std::erase_if(m_work.problems,
                    [](const Problem& problem) { return problem.is<ModuleForOtherPython>(); });
    }
    add(refused_gpus);
    add(judge_right_project(m_facts, m_target, m_rules));
    add(judge_refused_versions(m_facts, m_setting.pins, m_target, m_rules));
    add(judge_torch_pin(m_facts, m_target));
    if (!has_code(m_work.problems, Code::torch_replaced)) {
      add(judge_indirect_pins(m_facts, m_target, m_rules));
    }
    add(judge_numpy_for_torch(m_facts, m_target, m_rules));
    add(judge_cpu_build(m_facts, m_target, m_rules));
    add(judge_triton(m_facts, m_target, m_rules));
    if (!m_facts.known.lacks.empty()) {
      m_work.problems.emplace_back(BuildLacksParts{m_facts.known.lacks}, Certainty::possible);
    }
    if (m_facts.is_installed()) {
      judge_installed();
    }
    if (m_facts.binaries) {
      judge_dependencies();
      // A build for NumPy 1 is told so already.
      if (!has_code(m_work.problems, Code::numpy_abi)) {
        add(judge_dropped_names(m_facts, m_setting.pins, m_target, m_rules, m_work.unread));
      }
    }
    // A described torch has no files for these to be tried with.
    if (m_target.torch && m_target.torch->described && m_rules.cuda.is_package(m_facts.name())) {
      add_unique(m_work.details.not_checked, Unchecked::torch);
    }
    if (m_facts.has_programs) {
      m_work.details.not_checked.push_back(Unchecked::programs);
    }
    if (m_facts.hash_unchecked) {
      m_work.details.not_checked.push_back(Unchecked::sha256);
    }
    m_work.problems = allow_for_windows_path(std::move(m_work.problems), m_facts, m_rules);
    m_work.details.builds_on_torch =
        m_facts.name() != k_torch && (m_uses_torch || is_tied_to_torch(m_facts, m_target, m_rules));
    auto wanted = admit_unread();
    return {std::move(m_work.problems), std::move(m_work.details), std::move(wanted)};
  }

 private:
  void add(const Problems& problems) { append(m_work.problems, problems); }

  void judge_by_name() {
    add_name_claims();
    const auto& why = m_facts.binaries.why_unknown();
    m_work.problems.emplace_back(NotRead{m_facts.metadata ? Part::libraries : Part::metadata, "",
                                         why.value_or(Unknown()), m_work.name_vouches()},
                                 Certainty::open);
    m_work.details.not_checked.push_back(Unchecked::binary);
    const auto& cuda = m_facts.label.cuda;
    m_work.details.uses_gpu = cuda.has_value();
    if (m_facts.known.gpu_code) {
      m_work.details.serves = {*m_facts.known.gpu_code, cuda ? (*cuda)[0] : 0};
    } else if (cuda || m_facts.label.accelerator == Accelerator::rocm) {
      m_work.details.not_checked.push_back(Unchecked::gpu);
    }
  }

  void add_name_claims() {
    auto claims = judge_name_claims(m_facts, m_target, m_rules);
    if (m_work.gpu_refused) {
      std::erase_if(claims, [](const Problem& claim) { return claim.code() == Code::gpu_arch; });
    }
    add(claims);
    m_work.details.basis = m_facts.metadata ? Basis::metadata : Basis::name;
  }

  /// The libraries overrule the name only on points that they show.
  void add_unrefuted_claims(const TorchNeeds& needs, uint64_t cuda_major) {
    for (const auto& claim : judge_name_claims(m_facts, m_target, m_rules)) {
      const bool on_release = claim.is<NamesOtherTorch>() || claim.is<OtherStringAbi>();
      const bool on_cuda = claim.is<OtherCudaMajor>() || claim.is<DriverTooOld>();
      const bool on_accelerator =
          claim.is<OtherAccelerator>() ||
          (claim.is<NeedsCudaTorch>() && m_facts.label.accelerator == Accelerator::cuda);
      if ((on_release && needs.symbols.empty()) || (on_cuda && cuda_major == 0) || on_accelerator) {
        m_work.problems.push_back(
            claim.with(Certainty::possible).with({Circumstance::only_name_says}));
      }
    }
  }

  bool is_for_another_system() const {
    const auto mismatch = m_facts.file ? m_setting.tags.fit(*m_facts.file).mismatch : std::nullopt;
    return mismatch == TagMismatch::system || mismatch == TagMismatch::processor;
  }

  void judge_binaries() {
    m_work.details.basis = Basis::binary;
    m_work.details.partly_read =
        !m_facts.is_installed() && std::ranges::any_of(*m_facts.binaries, [](const Binary& binary) {
          return !binary.library || binary.bookmarks;
        });
    const bool is_torch = m_facts.name() == k_torch;
    // A torch wheel's own libraries are verified only if they are loaded here for the first time.
    const auto& usual = *m_setting.startup;
    const auto startup = is_torch && !m_facts.is_installed()
                             ? Startup{usual.bare, usual.bare, usual.torch_result}
                             : usual;
    auto import =
        is_for_another_system()
            ? PackageImport()
            : import_package({m_facts, startup, m_target, m_setting.dependencies, m_rules});
    // No library would help a build for another Python, so nothing else is advised for it.
    if (m_facts.is_installed() && has_cause<ModuleForOtherPython>(import.flaws)) {
      add(import.flaws);
      m_work.details.libraries = std::move(import.libraries);
      m_work.unread = std::move(import.unread);
      return;
    }
    const bool loads_without_torch =
        !import.meets_torch && !import.failures.fails() && import.failures.undecided.empty();
    const auto needs =
        is_torch || loads_without_torch ? TorchNeeds() : torch_needs(import.used, m_facts, m_rules);

    const bool torch_known = needs.empty() || can_compare_with_torch(needs, m_work);
    if (!torch_known) {
      leave_torch_open(needs, import, m_work);
    }
    if (m_target.has_musl()) {
      leave_musl_open(import, m_work);
    }
    const bool all_read = std::ranges::all_of(
        import.used, [](const Binary* binary) { return binary->library != nullptr; });
    const bool partly_known =
        torch_known && !import.failures.fails() && needs_unrecorded_dlls(needs, m_target, m_rules);
    if (partly_known) {
      leave_gpu_dlls_open(needs, import, m_work);
    }
    if (!all_read || partly_known || (!torch_known && m_target.torch)) {
      add_name_claims();
    } else if (!import.failures.fails() && !m_facts.is_installed()) {
      add_unrefuted_claims(needs, cuda_major_of(import.used, m_rules));
    }
    m_uses_torch = !needs.empty() || !all_read;
    m_work.unread = std::move(import.unread);
    m_work.details.links_torch = !needs.empty();
    add(explain_failures(import.failures, startup.process(import.starts_with_torch), needs,
                         m_target, m_rules));
    add(import.flaws);
    add(import.remarks);
    add(judge_shipped_runtime(m_facts, usual, m_target, m_rules));
    if (m_target.is_windows() && !m_facts.code &&
        has_code(m_work.problems, Code::library_missing)) {
      m_work.unread.push_back({Part::python_code, "a missing DLL", false});
    }

    const auto links = torch_known && !import.failures.fails() ? Links::yes : Links::no;
    judge_damage(import.used);
    add(judge_numpy_use(m_facts, import.used, m_setting.pins, m_target,
                        has_failure(m_work.problems), m_work.unread));
    if (!is_for_another_system()) {
      add(judge_missing_modules(m_facts, m_setting.pins, m_rules, m_work.unread));
      add(judge_run_time_needs(m_facts, startup, m_target, m_rules));
    }
    add(judge_label(m_facts, import.used, needs, links, m_target, m_rules));
    if (links == Links::yes && !needs.symbols.empty()) {
      judge_second_runtime(cuda_major_of(import.used, m_rules));
    }
    if (links == Links::yes && !needs.symbols.empty() && !needs.stable) {
      add(judge_torch_marks(m_facts, import.used, m_target, m_rules, m_work.unread));
    }
    judge_described_libstdcxx(import.used);
    judge_gpus(import, m_work);
    blame_variable(m_work.problems);
    // It has code for both makers, and took AMD's only because torch is a ROCm build.
    if (m_target.has_rocm_torch() && is_tied_to_torch(m_facts, m_target, m_rules) &&
        std::ranges::any_of(m_facts.binary_list(),
                            [](const Binary& one) { return one.gpu_code.may_have_nvidias(); })) {
      std::erase_if(m_work.problems, [](const Problem& problem) {
        const auto* other = problem.as<ForOtherGpuMaker>();
        return other != nullptr && other->is_for_amd;
      });
    }
    // Its parts are of no interest while the package itself fails.
    if (has_certain_failure(m_work.problems)) {
      std::erase_if(m_work.problems,
                    [](const Problem& problem) { return problem.is_about_parts(); });
    }
    m_work.details.libraries = std::move(import.libraries);
  }

  void judge_damage(const std::vector<const Binary*>& used) {
    for (const auto* binary : used) {
      if (binary->damage.empty()) {
        continue;
      }
      // The loader has met the one, and this adds why.
      m_work.problems.push_back(
          binary->library->linkage.damaged
              ? Problem(LibraryDamaged{m_facts.path_in(m_target.site(), *binary)},
                        Certainty::certain, {Named{Named::As::text, binary->damage}})
              : Problem(GpuCodeDamaged{binary->path, binary->damage}, Certainty::certain));
    }
  }

  /// Two CUDA runtimes can share a process, but not streams, graphs or memory pools.
  void judge_second_runtime(uint64_t major) {
    const auto cuda = m_target.torch ? m_target.torch->cuda : std::nullopt;
    if (major != 0 && cuda && major != (*cuda)[0]) {
      m_work.problems.push_back({OtherCudaMajor{major, cuda},
                                 Certainty::possible,
                                 {Circumstance::second_cuda_installed}});
    }
  }

  /// --glibc names no libstdc++, so the loader used this machine's, which may be newer than the
  /// real one.
  void judge_described_libstdcxx(const std::vector<const Binary*>& used) {
    const auto glibc = m_target.glibc();
    const bool reported = has_code(m_work.problems, Code::libstdcxx_too_old) ||
                          has_code(m_work.problems, Code::glibc_too_old);
    if (!glibc || reported || m_target.os || m_target.libc.origin() != Origin::option ||
        m_target.python->kind == Python::Kind::conda) {
      return;
    }
    Strings lacking;
    for (const auto* binary : used) {
      for (const auto& need :
           binary->library ? binary->library->linkage.versions : std::vector<VersionNeed>()) {
        if (need.library == k_libstdcxx && !m_rules.system.typically_has(*glibc, need.name)) {
          add_unique(lacking, need.name);
        }
      }
    }
    if (!lacking.empty()) {
      m_work.problems.emplace_back(LibstdcxxUsuallyTooOld{lacking}, Certainty::possible);
    }
  }

  void judge_dependencies() {
    for (const auto& problem : judge_broken_pins(m_facts, m_setting.pins, m_target, m_rules)) {
      const auto& pin = *problem.as<PinBroken>();
      if (pin.package != k_numpy || pin.user != m_facts.name() ||
          !has_code(m_work.problems, Code::numpy_abi)) {
        m_work.problems.push_back(problem);
      }
    }
  }

  void judge_installed() {
    if (!m_facts.binary_list().empty() && !has_code(m_work.problems, Code::numpy_abi)) {
      add(judge_numpy_pin(m_facts, m_target));
    }
    add(judge_missing_dependencies(m_facts, m_setting.pins, m_target, m_rules, m_work.unread));
    auto gone = m_facts.gone;
    std::erase_if(gone, [&](const std::string& path) {
      return matches_any(path, m_rules.package(m_facts.name()).optional);
    });
    m_work.problems = tell_lost_from_absent(m_work.problems, gone, m_facts.name());
    m_work.problems = blame_unmet_dependencies(std::move(m_work.problems), m_work.details.libraries,
                                               m_facts, m_target, m_rules);
    if (!has_failure(m_work.problems) && !has_code(m_work.problems, Code::package_missing)) {
      add(judge_undeclared_imports(m_facts, m_setting.pins, m_target, m_rules, m_work.unread));
    }
    // An image may get its sources only when it is run.
    if (!m_facts.sources_gone.empty()) {
      m_work.problems.emplace_back(SourcesGone{m_facts.sources_gone}, Certainty::possible);
    }
    if (const auto& [path, by] = m_facts.overwritten; !by.empty()) {
      m_work.problems.emplace_back(ModuleOverwritten{m_facts.name(), path, by},
                                   Certainty::possible);
    }
    if (!gone.empty()) {
      // Images are often slimmed of plain libraries. A needed one shows as a missing library too.
      const bool is_module =
          m_facts.binary_list().empty() || std::ranges::any_of(gone, [](const std::string& path) {
            return has_module_name(path) || base_name(path).starts_with('_');
          });
      m_work.problems.emplace_back(
          RecordedFilesGone{m_facts.name(), m_facts.metadata->version, gone},
          is_module ? Certainty::certain : Certainty::possible);
    }
  }

  /// Turns what was not read into a request for it, and into a problem that stands until it is met.
  ReadRequest admit_unread() {
    ReadRequest wanted{.gpu_code = {m_work.worth_reading.begin(), m_work.worth_reading.end()}};
    const auto why = m_facts.stopped.value_or(Unknown());
    std::set<Part> admitted;
    for (const auto& [part, path, decides] : m_work.unread) {
      if (part == Part::gpu_code) {
        wanted.gpu_code.insert(path);
      } else if (part == Part::numpy_use) {
        wanted.numpy.insert(path);
      } else if (part == Part::python_code) {
        wanted.python_code = true;
      } else if (part == Part::torch_marks) {
        wanted.torch_marks.insert(path);
      } else {
        wanted.has_unread_library = true;
      }
      if ((decides || why.gap != Gap::too_large) && admitted.insert(part).second) {
        m_work.problems.emplace_back(NotRead{part, path, why, m_work.name_vouches()},
                                     Certainty::open);
      }
    }
    return wanted;
  }

  const WheelFacts& m_facts;
  const Setting& m_setting;
  const Environment& m_target;
  const Knowledge& m_rules;
  WheelWork m_work;
  bool m_uses_torch = false;
};

}  // namespace

WheelAssessment assess_wheel(const WheelFacts& facts, const Setting& setting,
                             const Knowledge& rules) {
  return WheelJudge(facts, setting, rules).run();
}

}  // namespace whlfit
