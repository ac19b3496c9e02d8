#include "whlfit/solve/torch_choice.hpp"

#include "whlfit/judge/checks/torch_health.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

namespace whlfit {

std::vector<Torch> suitable_torches(const Environment& target, const Knowledge& rules) {
  Environment trial{.python = target.python,
                    .arch = target.arch,
                    .libc = target.libc,
                    .gpus = target.gpus,
                    .driver = target.driver};
  std::vector<Torch> torches;
  const auto consider = [&](const Torch& torch) {
    trial.torch = {torch, Origin::suggestion};
    if (torch.cuda &&
        verdict_of(judge_torch_build(trial, rules), Purpose::choose) == Verdict::fits) {
      torches.push_back(torch);
    }
  };
  for (const auto& build : rules.history().builds() | std::views::reverse) {
    const auto* release = rules.torch.release(build.version);
    if (!build.from_pypi || release == nullptr) {
      continue;
    }
    const auto plain = describe_torch(build.version, *target.arch, rules);
    consider(plain);
    for (const auto& cuda : release->cuda | std::views::reverse) {
      if (cuda != plain.cuda) {
        consider(describe_cuda_torch(build.version, cuda, *target.arch, rules));
      }
    }
  }
  return torches;
}

std::vector<Torch> other_suitable_torches(const Environment& target, const Knowledge& rules) {
  const auto& current = *target.torch;
  const auto is_same_release = [&](const Torch& torch) {
    return torch.version.base() == current.version.base();
  };
  auto torches = suitable_torches(target, rules);
  std::erase_if(torches, [&](const Torch& torch) {
    return is_same_release(torch) && torch.cuda == current.cuda && torch.abi == current.abi;
  });
  std::ranges::stable_sort(torches, {}, [&](const Torch& torch) {
    return std::pair{release_distance(torch.version, current.version), !is_same_release(torch)};
  });
  return torches;
}

}  // namespace whlfit
