// NVIDIA's wheels, which torch pins and loads. Other packages replace them, add a second CUDA major
// beside them, or hide them behind a system CUDA.

#pragma once

#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// `startup` is the target's.
Problems judge_cuda_packages(const Startup& startup, const Environment& target,
                             const Knowledge& rules);

}  // namespace whlfit
