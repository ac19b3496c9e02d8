#pragma once

#include "whlfit/model/environment.hpp"

#include <cstdint>
#include <string>

namespace whlfit {

/// Whether `code` runs on each of the target's GPUs, under its driver. `subject` is "it" or
/// "torch".
Findings judge_gpu_code(const GpuCode& code, const Environment& target, const std::string& subject);

/// The limits that a package's host code sets, such as FlashAttention 2 below sm_80.
Findings judge_gpu_limits(const std::string& package, const Version& version,
                          const Environment& target);

/// Whether the driver runs programs of this CUDA major, and is itself in order.
Findings judge_driver(uint64_t cuda_major, const Environment& target, const std::string& subject);

/// torch's own GPU code and CUDA against the GPUs and driver.
Findings judge_torch_on_gpus(const Environment& target);

/// "sm_80 to sm_89 and sm_90, with driver 525 or later"; empty without GPU code.
std::string describe_served(const GpuCode& code, uint64_t cuda_major);

bool image_runs_on(const GpuImage& image, int capability);

}  // namespace whlfit
