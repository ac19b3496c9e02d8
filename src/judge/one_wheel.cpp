#include "whlfit/judge/one_wheel.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/amd_gpus.hpp"
#include "whlfit/judge/checks/borrowings.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/checks/indirect_pins.hpp"
#include "whlfit/judge/checks/installability.hpp"
#include "whlfit/judge/checks/label_truth.hpp"
#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/judge/checks/modules.hpp"
#include "whlfit/judge/checks/name_claims.hpp"
#include "whlfit/judge/checks/own_checks.hpp"
#include "whlfit/judge/checks/package_gpus.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/checks/right_project.hpp"
#include "whlfit/judge/checks/windows.hpp"
#include "whlfit/judge/loading/load_failures.hpp"
#include "whlfit/judge/loading/missing_library.hpp"
#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/gpu_code.hpp"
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

constexpr uint64_t k_small_gpu_code = uint64_t{32} << 20U;

using Part = NotRead::Part;

class WheelJudge {
 public:
  WheelJudge(const WheelFacts& facts, const Setting& setting, const Knowledge& rules)
      : m_facts(facts), m_setting(setting), m_target(setting.target), m_rules(rules) {}

  WheelAssessment run() {
    const auto refused_gpus =
        judge_gpu_limits(m_facts.name(), m_facts.version(), m_target, m_rules);
    m_gpu_refused = has_failure(refused_gpus);
    if (m_facts.binaries) {
      judge_binaries();
    } else {
      judge_by_name();
    }
    if (!m_facts.is_installed() && !m_facts.location.empty()) {
      add(judge_installability(m_facts, m_setting.tags, m_target, m_rules));
    }
    if (has_code(m_problems, Code::wheel_tag)) {
      std::erase_if(m_problems,
                    [](const Problem& problem) { return problem.is<ModuleForOtherPython>(); });
    }
    add(refused_gpus);
    add(judge_right_project(m_facts, m_target, m_rules));
    add(judge_refused_versions(m_facts, m_setting.pins, m_target, m_rules));
    add(judge_torch_pin(m_facts, m_target));
    if (!has_code(m_problems, Code::torch_replaced)) {
      add(judge_indirect_pins(m_facts, m_target, m_rules));
    }
    add(judge_numpy_for_torch(m_facts, m_target, m_rules));
    add(judge_cpu_label(m_facts, m_target));
    add(judge_triton(m_facts, m_target, m_rules));
    if (!m_facts.known.lacks.empty()) {
      m_problems.emplace_back(BuildLacksParts{m_facts.known.lacks}, Certainty::possible);
    }
    if (m_facts.is_installed()) {
      judge_installed();
    }
    if (m_facts.binaries) {
      judge_dependencies();
      // A build for NumPy 1 is told so already.
      if (!has_code(m_problems, Code::numpy_abi)) {
        add(judge_dropped_names(m_facts, m_setting.pins, m_target, m_rules, m_unread));
      }
    }
    // A described torch has no files for these to be tried with.
    if (m_target.torch && m_target.torch->described && m_rules.cuda.is_package(m_facts.name())) {
      add_unique(m_details.not_checked, Unchecked::torch);
    }
    if (m_facts.has_programs) {
      m_details.not_checked.push_back(Unchecked::programs);
    }
    if (m_facts.hash_unchecked) {
      m_details.not_checked.push_back(Unchecked::sha256);
    }
    m_problems = allow_for_windows_path(std::move(m_problems), m_facts, m_rules);
    m_details.builds_on_torch =
        m_facts.name() != k_torch && (m_uses_torch || is_tied_to_torch(m_facts, m_target, m_rules));
    auto wanted = admit_unread();
    return {std::move(m_problems), std::move(m_details), std::move(wanted)};
  }

 private:
  void add(const Problems& problems) { append(m_problems, problems); }

  /// Whether the name or the metadata says which torch it is for, or that it needs none.
  bool name_vouches() const {
    if (m_facts.names_its_torch() || (m_facts.file && m_facts.file->platform == "any")) {
      return true;
    }
    const auto wanted = torch_required_by(m_facts, m_target);
    return m_facts.metadata && (!wanted || wanted->pinned_minor());
  }

  void judge_by_name() {
    add_name_claims();
    const auto& why = m_facts.binaries.why_unknown();
    m_problems.emplace_back(NotRead{m_facts.metadata ? Part::libraries : Part::metadata, "",
                                    why.value_or(Unknown()), name_vouches()},
                            Certainty::open);
    m_details.not_checked.push_back(Unchecked::binary);
    const auto& cuda = m_facts.label.cuda;
    m_details.uses_gpu = cuda.has_value();
    if (m_facts.known.gpu_code) {
      m_details.serves = {*m_facts.known.gpu_code, cuda ? (*cuda)[0] : 0};
    } else if (cuda || m_facts.label.accelerator == Accelerator::rocm) {
      m_details.not_checked.push_back(Unchecked::gpu);
    }
  }

  void add_name_claims() {
    auto claims = judge_name_claims(m_facts, m_target, m_rules);
    if (m_gpu_refused) {
      std::erase_if(claims, [](const Problem& claim) { return claim.code() == Code::gpu_arch; });
    }
    add(claims);
    m_details.basis = m_facts.metadata ? Basis::metadata : Basis::name;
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
        m_problems.push_back(claim.with(Certainty::possible).with({Circumstance::only_name_says}));
      }
    }
  }

  bool is_for_another_system() const {
    const auto mismatch = m_facts.file ? m_setting.tags.fit(*m_facts.file).mismatch : std::nullopt;
    return mismatch == TagMismatch::system || mismatch == TagMismatch::processor;
  }

  void judge_binaries() {
    m_details.basis = Basis::binary;
    m_details.partly_read =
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
      m_details.libraries = std::move(import.libraries);
      m_unread = std::move(import.unread);
      return;
    }
    const bool loads_without_torch =
        !import.meets_torch && !import.failures.fails() && import.failures.undecided.empty();
    const auto needs =
        is_torch || loads_without_torch ? TorchNeeds() : torch_needs(import.used, m_facts, m_rules);

    const bool torch_known = needs.empty() || can_compare_with_torch(needs);
    if (!torch_known) {
      leave_torch_open(needs, import);
    }
    if (m_target.has_musl()) {
      leave_musl_open(import);
    }
    const bool all_read = std::ranges::all_of(
        import.used, [](const Binary* binary) { return binary->library != nullptr; });
    const bool partly_known =
        torch_known && !import.failures.fails() && needs_unrecorded_dlls(needs, m_target, m_rules);
    if (partly_known) {
      leave_gpu_dlls_open(needs, import);
    }
    if (!all_read || partly_known || (!torch_known && m_target.torch)) {
      add_name_claims();
    } else if (!import.failures.fails() && !m_facts.is_installed()) {
      add_unrefuted_claims(needs, cuda_major_of(import.used, m_rules));
    }
    m_uses_torch = !needs.empty() || !all_read;
    m_unread = std::move(import.unread);
    m_details.links_torch = !needs.empty();
    add(explain_failures(import.failures, startup.process(import.starts_with_torch), needs,
                         m_target, m_rules));
    add(import.flaws);
    add(import.remarks);
    add(judge_shipped_runtime(m_facts, usual, m_target, m_rules));
    if (m_target.is_windows() && !m_facts.code && has_code(m_problems, Code::library_missing)) {
      m_unread.push_back({Part::python_code, "a missing DLL", false});
    }

    const auto links = torch_known && !import.failures.fails() ? Links::yes : Links::no;
    judge_damage(import.used);
    add(judge_numpy_use(m_facts, import.used, m_setting.pins, m_target, has_failure(m_problems),
                        m_unread));
    if (!is_for_another_system()) {
      add(judge_missing_modules(m_facts, m_setting.pins, m_rules, m_unread));
      add(judge_run_time_needs(m_facts, startup, m_target, m_rules));
    }
    add(judge_label(m_facts, needs, links, m_target, m_rules));
    if (links == Links::yes && !needs.symbols.empty()) {
      judge_second_runtime(cuda_major_of(import.used, m_rules));
    }
    if (links == Links::yes && !needs.symbols.empty() && !needs.stable) {
      add(judge_torch_marks(m_facts, import.used, m_target, m_rules, m_unread));
    }
    judge_described_libstdcxx(import.used);
    judge_gpus(import);
    // Its parts are of no interest while the package itself fails.
    if (has_certain_failure(m_problems)) {
      std::erase_if(m_problems, [](const Problem& problem) { return problem.is_about_parts(); });
    }
    m_details.libraries = std::move(import.libraries);
  }

  /// The history has only CUDA and CPU builds.
  bool can_compare_with_torch(const TorchNeeds& needs) const {
    if (!m_target.torch || !m_target.torch->described) {
      return static_cast<bool>(m_target.torch);
    }
    const auto kind = m_target.torch->accelerator;
    const bool needs_unrecorded_part =
        (kind == Accelerator::rocm || kind == Accelerator::xpu) &&
        std::ranges::any_of(needs.libraries, [&](const std::string& name) {
          return m_rules.torch.accelerator_of(name) == kind;
        });
    const bool has_history = m_target.is_linux() || *m_target.arch == "x86_64";
    return has_history &&
           m_rules.history(m_target.system).stand_in_for(*m_target.torch) != nullptr &&
           !needs_unrecorded_part;
  }

  void leave_gpu_dlls_open(const TorchNeeds& needs, PackageImport& import) {
    m_problems.push_back(gpu_part_not_compared(needs, m_facts, m_target, m_rules));
    m_details.not_checked.push_back(Unchecked::torch);
    for (auto& result : import.libraries) {
      const auto binary = std::ranges::find(*m_facts.binaries, result.path, &Binary::path);
      if (result.loads == true &&
          needs_unrecorded_dlls(torch_needs({&*binary}, m_facts, m_rules), m_target, m_rules)) {
        result.loads.reset();
      }
    }
  }

  /// Keeps only what is wrong whatever the torch.
  void leave_torch_open(const TorchNeeds& needs, PackageImport& import) {
    std::vector<Evidence> evidence;
    if (const auto releases = releases_with(needs, m_rules);
        !releases.empty() && !needs.symbols.empty()) {
      evidence.emplace_back(TorchReleases{TorchReleases::Of::wheel, releases});
    }
    if (m_target.torch) {
      m_problems.emplace_back(TorchNotOnRecord{*m_target.torch, name_vouches()}, Certainty::open,
                              evidence);
    } else {
      // Nothing is about to be installed beside an installed package, so there torch is simply
      // missing.
      m_problems.emplace_back(NoTorch{m_facts.is_installed()},
                              m_facts.is_installed() ? Certainty::certain : Certainty::open,
                              evidence);
    }
    m_details.not_checked.push_back(Unchecked::torch);

    const auto comes_with_torch = [&](const std::string& name) {
      return m_rules.torch.is_library(name) || m_rules.cuda.library(name) != nullptr ||
             (!m_target.torch && m_rules.rocm.is_library(name));
    };
    import.failures.symbols.clear();
    import.failures.undecided.clear();
    std::erase_if(import.failures.libraries,
                  [&](const auto& missing) { return comes_with_torch(missing.name); });
    for (auto& library : import.libraries) {
      if (library.loads == false && library.missing_versions.empty() &&
          std::ranges::all_of(library.missing_libraries, comes_with_torch)) {
        library.loads.reset();
      }
      std::erase_if(library.missing_symbols,
                    [&](const std::string& name) { return m_rules.torch.is_symbol(name); });
    }
    import.remarks.clear();
    std::erase_if(import.unread, [](const Unread& one) { return one.part != Part::python_code; });
  }

  /// musl's loader has other rules, so only a need for glibc itself is certain.
  void leave_musl_open(PackageImport& import) {
    const bool for_glibc = std::ranges::any_of(import.used, [](const Binary* binary) {
      return binary->library && std::ranges::any_of(binary->library->linkage.versions,
                                                    is_glibc_version, &VersionNeed::name);
    });
    if (for_glibc) {
      m_problems.emplace_back(NeedsGlibcSystem{}, Certainty::certain);
    } else if (!import.used.empty()) {
      m_problems.emplace_back(MuslNotModelled{}, Certainty::open);
    }
    import.failures = {};
    std::erase_if(import.remarks, [](const Problem& remark) { return remark.is_about_parts(); });
    import.unread.clear();
    for (auto& library : import.libraries) {
      library = {library.path, library.required};
    }
  }

  void judge_damage(const std::vector<const Binary*>& used) {
    for (const auto* binary : used) {
      if (binary->damage.empty()) {
        continue;
      }
      // The loader has met the one, and this adds why.
      m_problems.push_back(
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
      m_problems.push_back({OtherCudaMajor{major, cuda},
                            Certainty::possible,
                            {Circumstance::second_cuda_installed}});
    }
  }

  /// --glibc names no libstdc++, so the loader used this machine's, which may be newer than the
  /// real one.
  void judge_described_libstdcxx(const std::vector<const Binary*>& used) {
    const auto glibc = m_target.glibc();
    const bool reported =
        has_code(m_problems, Code::libstdcxx_too_old) || has_code(m_problems, Code::glibc_too_old);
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
      m_problems.emplace_back(LibstdcxxUsuallyTooOld{lacking}, Certainty::possible);
    }
  }

  void judge_gpus(const PackageImport& import) {
    m_details.serves = served_by(m_facts, import, m_rules);
    const auto& code = m_details.serves.code;
    const uint64_t major = m_details.serves.cuda_major;
    const bool has_code = !code.groups.empty();
    const bool uses_driver = has_code || code.size > 0;
    m_details.uses_gpu = has_code || major != 0 || !code.amd.is_absent();
    judge_amd_gpus(import);
    // A library with nothing but stubs may keep its kernels as plain data, as cuFFT does.
    const bool is_amds_unknown =
        !m_target.amd_gpus.empty() &&
        (code.amd.is_elsewhere || (code.amd.targets.empty() && !code.amd.complete));
    if (!m_target.has_any_gpu() || is_amds_unknown ||
        (!has_code && (!code.complete || code.size > 0))) {
      m_details.not_checked.push_back(Unchecked::gpu);
    }
    const auto driver = m_target.driver_cuda();
    const bool runs_any = driver && (*driver)[0] >= m_rules.cuda.toolkits.back().cuda[0];
    if (uses_driver && !m_target.has_only_amd_gpus() && (!driver || (major == 0 && !runs_any))) {
      m_details.not_checked.push_back(Unchecked::driver);
    }
    if (m_target.gpus && !m_gpu_refused) {
      judge_code_on_gpus(import);
    } else if (!m_target.gpus && uses_driver && !code.has_whole_container() &&
               code.size <= k_small_gpu_code && !m_rules.cuda.is_package(m_facts.name())) {
      // A part of one container does not tell which GPUs it serves.
      for (const auto* binary : import.used) {
        append(m_worth_reading, binary->gpu_code.complete ? Strings() : Strings{binary->path});
      }
    }
    if (uses_driver) {
      add(judge_driver(major, m_target));
    }
  }

  void judge_amd_gpus(const PackageImport& import) {
    // NVIDIA's wheels do no harm where they are not used.
    if (m_rules.cuda.is_package(m_facts.name()) || has_failure(m_problems)) {
      return;
    }
    const auto& code = m_details.serves.code;
    const auto problems = judge_amd_code(code, m_target, m_rules);
    const bool is_in_doubt = has_cause<AmdCodeLacking>(problems) || code.amd.targets.empty();
    for (const auto* binary :
         is_in_doubt && !m_facts.is_installed() ? import.used : std::vector<const Binary*>()) {
      if (!binary->gpu_code.amd.complete && !m_target.amd_gpus.empty()) {
        m_unread.push_back({Part::gpu_code, binary->path});
      }
    }
    add(problems);
  }

  /// torch ships with NVIDIA's libraries for its CUDA, and is judged on the GPU itself.
  bool torch_vouches_for_gpus() const {
    const auto& rules = m_rules.cuda;
    const auto major = split_cuda_suffix(m_facts.name()).second.value_or(rules.unsuffixed_from);
    return rules.is_package(m_facts.name()) && m_target.torch && m_target.torch->cuda &&
           (*m_target.torch->cuda)[0] == major;
  }

  void judge_code_on_gpus(const PackageImport& import) {
    auto [problems, unread] =
        judge_package_on_gpus(m_facts, import, m_details.serves, m_target, m_rules);
    // NVIDIA's libraries may be all one container.
    const bool is_out_of_reach = torch_vouches_for_gpus() && m_facts.stopped &&
                                 m_facts.stopped->gap == Gap::too_large && !unread.empty() &&
                                 !m_details.serves.code.has_whole_container();
    if (is_out_of_reach) {
      add_unique(m_details.not_checked, Unchecked::gpu);
    }
    // A wheel that fails anyway is not read on, and then a sample proves nothing against it.
    if (is_out_of_reach || has_failure(m_problems)) {
      if (std::erase_if(problems, rests_on_sample) > 0) {
        add_unique(m_details.not_checked, Unchecked::gpu);
      }
    } else {
      append(m_unread, unread);
    }
    add(problems);
  }

  void judge_dependencies() {
    for (const auto& problem : judge_broken_pins(m_facts, m_setting.pins, m_target, m_rules)) {
      const auto& pin = *problem.as<PinBroken>();
      if (pin.package != k_numpy || pin.user != m_facts.name() ||
          !has_code(m_problems, Code::numpy_abi)) {
        m_problems.push_back(problem);
      }
    }
  }

  void judge_installed() {
    if (!m_facts.binary_list().empty() && !has_code(m_problems, Code::numpy_abi)) {
      add(judge_numpy_pin(m_facts, m_target));
    }
    add(judge_missing_dependencies(m_facts, m_setting.pins, m_target, m_rules, m_unread));
    auto gone = m_facts.gone;
    std::erase_if(gone, [&](const std::string& path) {
      return matches_any(path, m_rules.package(m_facts.name()).optional);
    });
    m_problems = tell_lost_from_absent(m_problems, gone, m_facts.name());
    m_problems = blame_unmet_dependencies(std::move(m_problems), m_details.libraries, m_facts,
                                          m_target, m_rules);
    if (!has_failure(m_problems) && !has_code(m_problems, Code::package_missing)) {
      add(judge_undeclared_imports(m_facts, m_setting.pins, m_target, m_rules, m_unread));
    }
    // An image may get its sources only when it is run.
    if (!m_facts.sources_gone.empty()) {
      m_problems.emplace_back(SourcesGone{m_facts.sources_gone}, Certainty::possible);
    }
    if (const auto& [path, by] = m_facts.overwritten; !by.empty()) {
      m_problems.emplace_back(ModuleOverwritten{m_facts.name(), path, by}, Certainty::possible);
    }
    if (!gone.empty()) {
      // Images are often slimmed of plain libraries. A needed one shows as a missing library too.
      const bool is_module =
          m_facts.binary_list().empty() || std::ranges::any_of(gone, [](const std::string& path) {
            return has_module_name(path) || base_name(path).starts_with('_');
          });
      m_problems.emplace_back(RecordedFilesGone{m_facts.name(), m_facts.metadata->version, gone},
                              is_module ? Certainty::certain : Certainty::possible);
    }
  }

  /// Turns what was not read into a request for it, and into a problem that stands until it is met.
  ReadRequest admit_unread() {
    ReadRequest wanted{.gpu_code = {m_worth_reading.begin(), m_worth_reading.end()}};
    const auto why = m_facts.stopped.value_or(Unknown());
    std::set<Part> admitted;
    for (const auto& [part, path, decides] : m_unread) {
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
        m_problems.emplace_back(NotRead{part, path, why, name_vouches()}, Certainty::open);
      }
    }
    return wanted;
  }

  const WheelFacts& m_facts;
  const Setting& m_setting;
  const Environment& m_target;
  const Knowledge& m_rules;
  Problems m_problems;
  WheelDetails m_details;
  std::vector<Unread> m_unread;
  Strings m_worth_reading;  ///< GPU code on which no verdict rests.
  bool m_gpu_refused = false;
  bool m_uses_torch = false;
};

}  // namespace

WheelAssessment assess_wheel(const WheelFacts& facts, const Setting& setting,
                             const Knowledge& rules) {
  return WheelJudge(facts, setting, rules).run();
}

}  // namespace whlfit
