#include "whlfit/solve/fixes/torch_change.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/rules/described_windows.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// Where the driver is unknown, the newest CUDA major may be too new for it.
Actions nearest_that_suits(ChangeTorch::Aim aim, const Environment& target,
                           const Knowledge& rules) {
  auto torches =
      target.torch ? other_suitable_torches(target, rules) : suitable_torches(target, rules);
  if (target.pasted && !target.driver_cuda()) {
    const auto newest_major = rules.cuda.toolkits.back().cuda[0];
    std::ranges::stable_partition(
        torches, [&](const Torch& torch) { return (*torch.cuda)[0] < newest_major; });
  }
  return torches.empty() ? Actions() : Actions{ChangeTorch{aim, torches[0]}};
}

}  // namespace

Actions change_to_cuda_torch(const Environment& target, const Knowledge& rules) {
  if (target.has_amd_gpu()) {
    return {};
  }
  if (target.torch || target.gpus) {
    return nearest_that_suits(ChangeTorch::Aim::cuda_build, target, rules);
  }
  // With nothing to go by, it is one that serves the newest GPUs too.
  auto usual = target;
  usual.set_gpus({{"", rules.cuda.build.architectures.back()}}, Origin::suggestion);
  return nearest_that_suits(ChangeTorch::Aim::cuda_build, usual, rules);
}

Actions change_to_suitable_torch(const Environment& target, const Knowledge& rules) {
  const bool knows_nothing = target.pasted && !target.gpus && !target.driver_cuda();
  return knows_nothing ? Actions()
                       : nearest_that_suits(ChangeTorch::Aim::suits_machine, target, rules);
}

Actions change_to_torch_without(const std::string& dll, const Environment& target,
                                const Knowledge& rules) {
  const auto& history = rules.history(System::windows);
  const auto& torch = *target.torch;
  const auto* own = history.stand_in_for(torch);
  if (own == nullptr || !has(dlls_missed_by(*own, rules), dll)) {
    return {};
  }
  if (!torch.cuda && target.gpus) {
    return change_to_cuda_torch(target, rules);
  }
  for (const auto& build : history.builds()) {
    if (build.version > own->version && dlls_missed_by(build, rules).empty()) {
      auto version = build.version;
      version.local = torch.cuda ? torch.channel() : "";
      return {ChangeTorch{ChangeTorch::Aim::suits_machine,
                          describe_torch(version, target.platform(), rules)}};
    }
  }
  return {};
}

}  // namespace whlfit
