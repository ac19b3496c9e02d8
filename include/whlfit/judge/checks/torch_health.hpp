// Whether the environment's own torch and driver work, before any wheel is looked at.

#pragma once

#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// What stops `import torch`. `startup` is the target's.
Problems judge_torch_import(const Startup& startup, const Environment& target,
                            const Knowledge& rules);

/// Whether such a torch exists, and suits the target's Python, glibc, NumPy, GPUs and driver. It
/// needs none of the target's files.
Problems judge_torch_build(const Environment& target, const Knowledge& rules);

/// What cuInit answered, where it was asked.
Problems judge_driver_start(const Environment& target, const Knowledge& rules);

}  // namespace whlfit
