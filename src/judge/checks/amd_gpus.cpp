#include "whlfit/judge/checks/amd_gpus.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// A machine where software is only built may well have a GPU of the other kind.
Certainty certainty_for_other_maker(const Environment& target) {
  return target.gpus.origin() == Origin::option ? Certainty::certain : Certainty::possible;
}

/// Of GPUs of both makers that were only found, a program seldom means both.
bool names_nvidias_too(const Environment& target) {
  return target.gpus && target.gpus.origin() == Origin::option;
}

}  // namespace

Problems judge_nvidia_only(const Environment& target, const std::optional<Version>& torch) {
  if (target.amd_gpus.empty() || (target.gpus && !names_nvidias_too(target))) {
    return {};
  }
  return {{ForOtherGpuMaker{false, torch},
           target.gpus ? Certainty::possible : certainty_for_other_maker(target)}};
}

Problems judge_amd_code(const GpuCode& code, const Environment& target, const Knowledge& rules,
                        const std::optional<Version>& torch) {
  const auto& amd = code.amd;
  const bool has_nvidias = code.may_have_nvidias();
  if (amd.is_absent()) {
    return has_nvidias ? judge_nvidia_only(target, torch) : Problems();
  }
  if (target.amd_gpus.empty()) {
    return target.gpus && !has_nvidias
               ? Problems{{ForOtherGpuMaker{true, torch}, certainty_for_other_maker(target)}}
               : Problems();
  }
  auto lacking = rules.rocm.unserved(amd, target.amd_gpus);
  const bool serves_one =
      std::ranges::any_of(target.amd_gpus, [&](const AmdGpu& gpu) { return !has(lacking, gpu); });
  if (lacking.empty() && names_nvidias_too(target) && !has_nvidias) {
    return {{ForOtherGpuMaker{true, torch}, Certainty::possible}};
  }
  if (lacking.empty() || (amd.targets.empty() && !amd.is_elsewhere)) {
    return {};
  }
  if (amd.is_elsewhere) {
    return {{AmdCodeElsewhere{torch}, Certainty::remark}};
  }
  // Beside a card, the processor's own small GPU is often listed too.
  const auto if_none = amd.complete ? Certainty::certain : Certainty::open;
  return {{AmdCodeLacking{std::move(lacking), amd.targets, torch, !amd.complete},
           serves_one ? Certainty::possible : if_none}};
}

}  // namespace whlfit
