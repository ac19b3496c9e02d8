#include "whlfit/solve/standing.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>

namespace whlfit {

Problems own_problems(Problems problems) {
  std::erase_if(problems, [](const Problem& problem) { return problem.is<BuiltOnFailingTorch>(); });
  return problems;
}

Verdict standing_of(const Problems& problems) {
  auto worst = Verdict::fits;
  for (const auto& problem : own_problems(problems)) {
    const auto verdict = weigh(problem, Purpose::choose).verdict;
    if (problem.certainty() != Certainty::open || verdict == Verdict::unknown) {
      worst = std::max(worst, verdict);
    }
  }
  return worst;
}

bool leaves_room_for_doubt(const WheelFacts& facts, const Judge& judge) {
  const auto& rules = judge.rules();
  const bool glibc_may_be_short = !(judge.target().glibc() >= rules.system.usual_build_glibc);
  const bool unusual_gpu = std::ranges::any_of(judge.target().gpu_list(), [&](const Gpu& gpu) {
    return !has(rules.cuda.usual_architectures, gpu.capability);
  });
  return (facts.file.value().platform.starts_with("linux") && !facts.known.glibc_enough &&
          glibc_may_be_short) ||
         (facts.label.cuda && !facts.known.gpu_code && unusual_gpu);
}

}  // namespace whlfit
