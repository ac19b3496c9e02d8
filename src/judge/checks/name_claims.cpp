#include "whlfit/judge/checks/name_claims.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/amd_gpus.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>

namespace whlfit {

namespace {

std::optional<Problem> claims_against_torch(const WheelFacts& facts, const Torch& torch,
                                            const Knowledge& rules) {
  constexpr auto k_claimed = Certainty::claimed;
  const auto& label = facts.label;
  const auto& known = facts.known;
  const bool for_cuda =
      label.accelerator == Accelerator::cuda ||
      (label.accelerator == Accelerator::unknown && rules.package(facts.name()).needs_cuda);
  if (for_cuda && torch.lacks_cuda()) {
    return Problem(NeedsCudaTorch{torch}, k_claimed);
  }
  // A CPU build needs only the libraries that every torch has.
  const bool for_other_gpus =
      label.accelerator == Accelerator::rocm || label.accelerator == Accelerator::xpu;
  if (for_other_gpus && torch.accelerator != Accelerator::unknown &&
      label.accelerator != torch.accelerator) {
    return Problem(OtherAccelerator{label.accelerator, torch}, k_claimed);
  }
  if ((!label.ngc.empty() && label.ngc != torch.ngc) || !label.allows_torch(torch.version)) {
    return Problem(NamesOtherTorch{label, torch}, k_claimed);
  }
  if (!known.torch.allows(torch.version)) {
    return Problem(RequiresOtherTorch{known.torch, torch}, k_claimed);
  }
  if (label.cuda && torch.cuda && (*label.cuda)[0] != (*torch.cuda)[0]) {
    return Problem(OtherCudaMajor{(*label.cuda)[0], torch.cuda}, k_claimed);
  }
  if (const auto rocm = torch.rocm(); label.rocm && rocm && (*label.rocm)[0] != (*rocm)[0]) {
    return Problem(OtherRocmMajor{*label.rocm, torch}, k_claimed);
  }
  if (const auto abi = known.abi ? known.abi : label.abi; abi && torch.abi && abi != torch.abi) {
    const Problem problem(OtherStringAbi{abi, torch}, k_claimed);
    return label.abi && label.abi != abi ? problem.with({Circumstance::name_known_to_lie})
                                         : problem;
  }
  if (known.nightly) {
    return Problem(TorchUntested{TorchUntested::Reason::built_for_nightly, {}, torch},
                   Certainty::possible);
  }
  if (label.torch && torch.version.is_prerelease()) {
    return Problem(TorchUntested{TorchUntested::Reason::torch_is_snapshot, *label.torch, torch},
                   Certainty::possible);
  }
  return std::nullopt;
}

Problems claims_against_libc(const WheelFacts& facts, const Environment& target) {
  const auto& known = facts.known;
  const auto glibc = target.glibc();
  if (glibc && known.glibc_needed && *known.glibc_needed > *glibc) {
    return {{GlibcTooOld{"GLIBC_" + known.glibc_needed->str(), known.glibc_needed},
             Certainty::claimed}};
  }
  if (glibc && known.glibc_enough && *known.glibc_enough > *glibc) {
    return {{GlibcMayBeTooOld{*known.glibc_enough}, Certainty::possible}};
  }
  // The plain tag promises no libc, and torch's own builds are all for glibc.
  if (target.has_musl() && facts.file && facts.file->platform.starts_with("linux") &&
      (facts.label.torch || facts.label.cuda)) {
    return {{NeedsGlibcSystem{}, Certainty::claimed}};
  }
  return {};
}

}  // namespace

Problems judge_name_claims(const WheelFacts& facts, const Environment& target,
                           const Knowledge& rules) {
  Problems problems;
  if (const auto problem =
          target.torch ? claims_against_torch(facts, *target.torch, rules) : std::nullopt) {
    problems.push_back(*problem);
  }
  // The rest would only be consequences, and most of a long listing ends here.
  if (has_failure(problems)) {
    return problems;
  }
  append(problems, claims_against_libc(facts, target));
  Problems on_gpus;
  if (const auto& code = facts.known.gpu_code) {
    on_gpus = judge_gpu_code(*code, target, rules);
    append(on_gpus, judge_amd_code(*code, target, rules));
  } else if (facts.label.cuda ||
             (!target.amd_gpus.empty() && rules.package(facts.name()).is_named_for_cuda())) {
    on_gpus = judge_nvidia_only(target);
  }
  if (facts.label.cuda) {
    append(on_gpus, judge_driver((*facts.label.cuda)[0], target));
  }
  for (const auto& problem : on_gpus) {
    problems.push_back(problem.is_failure() ? problem.with(Certainty::claimed) : problem);
  }
  return problems;
}

}  // namespace whlfit
