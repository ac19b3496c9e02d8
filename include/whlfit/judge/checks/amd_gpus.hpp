// Whether GPU code runs on the target's AMD GPUs, and whether it is for the right maker at all.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>

namespace whlfit {

/// For what is known to have code for NVIDIA's GPUs alone.
Problems judge_nvidia_only(const Environment& target,
                           const std::optional<Version>& torch = std::nullopt);

/// `torch` is set where the code is torch's. A lack that rests on a sample is left open.
Problems judge_amd_code(const GpuCode& code, const Environment& target, const Knowledge& rules,
                        const std::optional<Version>& torch = std::nullopt);

}  // namespace whlfit
