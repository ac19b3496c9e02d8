#include "whlfit/judge/checks/windows.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/described_windows.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch.hpp"

#include <algorithm>
#include <optional>
#include <string>

namespace whlfit {

Problems judge_described_windows_torch(const Environment& target, const Knowledge& rules) {
  const auto* build = rules.history(System::windows).stand_in_for(*target.torch);
  Problems problems;
  for (const auto& name : build == nullptr ? Strings() : dlls_missed_by(*build, rules)) {
    const auto& system = target.loader.system_folder;
    if (system.empty() || !target.libraries || !target.libraries->open(join_path(system, name))) {
      problems.emplace_back(LibraryNotFound{name}, Certainty::certain);
    }
  }
  return about(Subject::torch_import, problems);
}

bool needs_unrecorded_dlls(const TorchNeeds& needs, const Environment& target,
                           const Knowledge& rules) {
  return target.torch && target.torch->described && !symbols_of_gpu_dlls(needs, rules).empty();
}

Problem gpu_part_not_compared(const TorchNeeds& needs, const WheelFacts& facts,
                              const Environment& target, const Knowledge& rules) {
  const auto wanted = torch_required_by(facts, target);
  const bool is_vouched_for =
      facts.names_its_torch() || (wanted && (wanted->pinned_minor() || needs.stable));
  return {GpuPartNotCompared{*target.torch, symbols_of_gpu_dlls(needs, rules).size()},
          is_vouched_for ? Certainty::remark : Certainty::open};
}

Problems allow_for_windows_path(Problems problems, const WheelFacts& facts,
                                const Knowledge& rules) {
  if (!facts.code || facts.code->dll_folders != DllFolders::from_variables) {
    return problems;
  }
  for (auto& problem : problems) {
    const auto* missing = problem.as<LibraryNotFound>();
    const auto* cuda = problem.as<OtherCudaMajor>();
    const bool may_be_elsewhere =
        (missing != nullptr && missing->lost_by.empty() && missing->comes_with.empty() &&
         !rules.windows.is_runtimes(missing->name) &&
         !rules.cuda.is_driver_library(missing->name)) ||
        (cuda != nullptr && problem.certainty() == Certainty::certain && !facts.names_its_torch() &&
         std::ranges::none_of(facts.binary_list(), [&](const Binary& one) {
           return one.library && rules.torch.is_linked_by(*one.library);
         }));
    if (may_be_elsewhere) {
      problem = problem
                    .with(std::max(problem.certainty(),
                                   problem.is_failure() ? Certainty::open : Certainty::possible))
                    .with({Circumstance::may_be_on_windows_path});
    }
  }
  return problems;
}

Problems judge_shipped_runtime(const WheelFacts& facts, const Startup& startup,
                               const Environment& target, const Knowledge& rules) {
  const auto& windows = rules.windows;
  const auto* core =
      target.is_windows()
          ? startup.with_torch.loaded(torch_file_on(System::windows, rules.torch.core_library))
          : nullptr;
  const bool is_described = target.is_windows() && target.torch && target.torch->described;
  if (is_described ? !windows.new_mutex_torches.allows(target.torch->version.base())
                   : core == nullptr || !windows.needs_new_runtime(core->library->linkage)) {
    return {};
  }
  // A copy beside Python comes before an added folder, though not before a module's own.
  const auto usual = startup.bare.find(windows.mutex_dll, *startup.bare.objects().front());
  const bool is_beside_python = usual && usual->rule.kind == SearchRule::Kind::dll_folder;
  for (const auto& binary : facts.binary_list()) {
    const auto is_beside_it = [&](const Binary& other) {
      return other.python_module && dir_name(other.path) == dir_name(binary.path);
    };
    const auto place = installed_path(binary.path);
    const bool is_outside_site = place.starts_with("../");
    const auto holds_it = [&](const std::string& folder) {
      return lower(dir_name(place)) == lower("../../../" + folder);
    };
    // Once it is installed, the loader shows whether that is the copy in use.
    const auto will_be_found = [&] {
      return !facts.is_installed() && (dir_name(place) == "../../.." ||
                                       std::ranges::any_of(windows.conda_folders, holds_it));
    };
    if (library_key(base_name(binary.path)) == windows.mutex_dll && binary.library &&
        windows.is_old_runtime(binary.library->linkage) &&
        (is_outside_site
             ? will_be_found()
             : !is_beside_python || std::ranges::any_of(facts.binary_list(), is_beside_it))) {
      return {
          {ShipsOldCppRuntime{binary.path, binary.library->linkage.file_version.value_or(Version()),
                              is_outside_site},
           Certainty::possible}};
    }
  }
  return {};
}

Problems judge_triton(const WheelFacts& facts, const Environment& target, const Knowledge& rules) {
  if (!target.is_windows()) {
    return {};
  }
  const auto& windows = rules.windows;
  const auto& triton = windows.triton_package;
  const auto torch = target.torch ? std::optional(target.torch->version) : std::nullopt;
  const auto version = facts.version();
  if (const auto paired = torch ? windows.triton_for(*torch) : std::nullopt;
      facts.name() == triton && paired && version && version->minor() != *paired) {
    const auto asked = target.asked_versions.find(triton);
    return {
        {TritonForOtherTorch{*paired, version->minor() > *paired,
                             asked != target.asked_versions.end() && asked->second.pinned_minor()},
         Certainty::possible}};
  }
  const auto is_triton = [&](const auto& need) {
    return need.second == k_triton && (!version || need.first.allows(*version));
  };
  if (std::ranges::none_of(rules.package(facts.name()).undeclared, is_triton) ||
      target.package(triton) != nullptr || target.package(k_triton) != nullptr ||
      target.asked_for.contains(triton)) {
    return {};
  }
  // A described target's packages are unknown.
  return {{NeedsTriton{windows.triton_requirement(torch)},
           target.shows_packages() ? Certainty::possible : Certainty::remark}};
}

}  // namespace whlfit
