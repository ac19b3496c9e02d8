// Whether a package's libraries serve the target's GPUs, each by itself.
//
// One library's code is of no use to another. So it is an error where none serves a GPU, and a
// warning where one does not. That is only a note where the rules say that the package passes
// that library over on such a GPU.
//
// A sample that serves the GPU settles it, since no further code can take that back. A sample that
// does not is read on.

#pragma once

#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

struct GpuJudgement {
  Problems problems;
  std::vector<Unread> unread;
};

/// Of all the libraries that are judged.
Served served_by(const WheelFacts& facts, const PackageImport& import, const Knowledge& rules);

GpuJudgement judge_package_on_gpus(const WheelFacts& facts, const PackageImport& import,
                                   const Served& served, const Environment& target,
                                   const Knowledge& rules);

/// Whether it is a shortfall that GPU code which was not read might make good.
bool rests_on_sample(const Problem& problem);

}  // namespace whlfit
