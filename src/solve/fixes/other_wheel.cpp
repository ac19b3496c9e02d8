#include "whlfit/solve/fixes/other_wheel.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/trial.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

bool is_cured_by_another_wheel(const Finding& finding) {
  constexpr std::array k_codes{Code::wheel_tag,      Code::glibc_too_old,   Code::libstdcxx_too_old,
                               Code::exec_stack,     Code::library_refused, Code::python_abi,
                               Code::torch_abi,      Code::torch_mismatch,  Code::torch_not_cuda,
                               Code::cuda_runtime,   Code::gpu_arch,        Code::driver_too_old,
                               Code::torch_untested, Code::torch_replaced,  Code::wheel_corrupt,
                               Code::numpy_abi,      Code::symbol_missing,  Code::namesake};
  const auto& problem = finding.problem;
  const bool is_settled_fault =
      finding.weight.severity != Severity::note && problem.certainty() != Certainty::open;
  return is_settled_fault && (has(k_codes, problem.code()) || problem.is<ModuleMissing>()) &&
         !outlasts_any_wheel(problem);
}

bool outlasts_any_wheel(const Problem& problem) {
  const auto* refused = problem.as<GpuRefused>();
  const auto* libstdcxx = problem.as<LibstdcxxTooOld>();
  const auto* known = problem.as<KnownError>();
  const auto* gap = problem.as<NoVariant>();
  const auto* maker = problem.as<ForOtherGpuMaker>();
  return problem.subject() != Subject::own || problem.is<BuiltOnFailingTorch>() ||
         problem.is<BreaksInstalled>() || problem.has(Circumstance::build_asks_for_nvcc) ||
         (refused != nullptr && (refused->too_old || refused->only_backward)) ||
         (libstdcxx != nullptr && !libstdcxx->better_copy.empty()) ||
         (known != nullptr && !known->offers_wheel) || (gap != nullptr && !gap->variable.empty()) ||
         (maker != nullptr && maker->also_uses_cpu);
}

void offer_another_wheel(Findings& findings, const Actions& fixes) {
  for (auto& finding : findings) {
    if (is_cured_by_another_wheel(finding)) {
      put_first(fixes, finding);
    }
  }
}

bool wait_for_other_torch(WheelReport& wheel, const Findings& environment) {
  const auto changes_torch = [](const Finding& finding) {
    const auto& problem = finding.problem;
    return finding.weight.severity == Severity::error && !problem.is<TorchNotInstalled>() &&
           (problem.is<ForOtherGpuMaker>() ||
            (!finding.fixes.empty() && std::holds_alternative<ChangeTorch>(finding.fixes[0])));
  };
  if (!wheel.details.builds_on_torch || std::ranges::none_of(environment, changes_torch)) {
    return false;
  }
  const auto is_premature = [&](const Action& action) {
    const auto* find = std::get_if<FindWheel>(&action);
    return (find != nullptr && find->package == wheel.name) ||
           std::holds_alternative<ChangeTorch>(action);
  };
  for (auto& finding : wheel.findings) {
    if (std::erase_if(finding.fixes, is_premature) > 0 || is_cured_by_another_wheel(finding)) {
      put_first({AskUser{AskUser::To::change_torch_first}}, finding);
    }
  }
  return true;
}

Actions other_builds_of(const WheelReport& wheel, const Environment& target,
                        const Knowledge& rules) {
  const auto has_finding = [&](const auto& test) {
    return std::ranges::any_of(wheel.findings, test, &Finding::problem);
  };
  if (rules.package(wheel.name).needs_cuda && has_finding(&Problem::is<NeedsCudaTorch>)) {
    return {};
  }
  if (has_no_build_for_amd(wheel.name, target, rules)) {
    return advice_for(wheel.name, target, rules);
  }
  if (contains(wheel.name, "rocm") && has_finding(&Problem::is<OtherRocmMajor>)) {
    if (auto advice = advice_for(wheel.name, target, rules); !advice.empty()) {
      return advice;
    }
  }
  // One that has ended has no build for a later torch.
  if (const auto* advice = rules.package(wheel.name).advice_for(target);
      advice != nullptr && advice->torch && target.is_at_hand() && target.torch &&
      target.torch->version.minor() > advice->torch->minor()) {
    return {fix_from(*advice, target, rules)};
  }
  const auto renamed = has_finding(&Problem::is<OtherCudaMajor>)
                           ? builds_for_own_cuda(wheel.name, target, rules)
                           : Actions();
  return renamed.empty() ? Actions{FindWheel{FindWheel::Because::this_fails, wheel.name}}
                         : those_that_hold(renamed, target, rules);
}

void put_first(const Actions& fixes, Finding& finding) {
  auto& own = finding.fixes;
  const bool torch_is_at_fault = finding.problem.is<NeedsCudaTorch>() && !own.empty() &&
                                 std::holds_alternative<ChangeTorch>(own[0]);
  own.insert(own.begin() + (torch_is_at_fault ? 1 : 0), fixes.begin(), fixes.end());
}

Actions builds_for_own_cuda(const std::string& package, const Environment& target,
                            const Knowledge& rules) {
  const auto& builds = rules.package(package).builds_for_cuda;
  const auto cuda = target.torch ? target.torch->cuda : std::nullopt;
  const auto build = cuda ? builds.find((*cuda)[0]) : builds.end();
  // The resolver finds another version by itself, and not another name.
  return build == builds.end() || project_required_by(build->second) == package
             ? Actions()
             : Actions{build_for_cuda(package, build->first, rules)};
}

bool has_no_build_for_amd(const std::string& package, const Environment& target,
                          const Knowledge& rules) {
  static const Regex names_cuda(R"(-cu(da)?\d)");
  return target.has_only_amd_gpus() && !rules.package(package).also_uses_cpu &&
         (!rules.package(package).builds_for_cuda.empty() || names_cuda.search(package));
}

Actions advice_for(const std::string& package, const Environment& target, const Knowledge& rules) {
  const auto* advice = rules.package(package).advice_for(target);
  return advice == nullptr ? Actions() : Actions{fix_from(*advice, target, rules)};
}

ChangePackages build_for_cuda(const std::string& package, uint64_t major, const Knowledge& rules) {
  const auto& builds = rules.package(package).builds_for_cuda;
  ChangePackages change{
      .aim = Packages::for_cuda, .requirements = {builds.at(major)}, .cuda_major = major};
  // Builds under other names hold the same files.
  for (const auto& [cuda, line] : builds) {
    if (project_required_by(line) != project_required_by(builds.at(major))) {
      change.removed.push_back(project_required_by(line));
    }
  }
  return change;
}

}  // namespace whlfit
