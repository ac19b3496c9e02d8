// What only a Windows target can have wrong, beside what its loader finds.

#pragma once

#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// For a described torch: the DLLs that its build is known to need and not to bring.
Problems judge_described_windows_torch(const Environment& target, const Knowledge& rules);

/// Whether a described torch has GPU DLLs that `needs` asks for, and that are not on record.
bool needs_unrecorded_dlls(const TorchNeeds& needs, const Environment& target,
                           const Knowledge& rules);
/// Says so. It leaves the verdict open where nothing tells which torch the wheel is for.
Problem gpu_part_not_compared(const TorchNeeds& needs, const WheelFacts& facts,
                              const Environment& target, const Knowledge& rules);

/// A package that takes folders from variables may find there what is missed here.
Problems allow_for_windows_path(Problems problems, const WheelFacts& facts, const Knowledge& rules);

Problems judge_shipped_runtime(const WheelFacts& facts, const Startup& startup,
                               const Environment& target, const Knowledge& rules);

/// Whether the package is Triton for another torch, or needs a Triton that is not there.
Problems judge_triton(const WheelFacts& facts, const Environment& target, const Knowledge& rules);

}  // namespace whlfit
