// Whether code can run on the target's GPUs, under its driver.
//
// Machine code for sm_80 runs on sm_86, and not on sm_90. PTX runs on any later GPU, but only once
// the driver has compiled it, for which the driver must be as new as the PTX. The driver chooses
// for each source file on its own. `torch` is set where the code is torch's.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// One of each architecture.
std::vector<Gpu> distinct_gpus(const Environment& target);

/// GPU code, and whose it is: torch's, one library's, or else the whole package's.
struct OwnedCode {
  const GpuCode& code;
  std::optional<Version> torch;
  std::string library;
};

/// Nothing where it has machine code that runs on the GPU.
std::optional<Problem> shortfall_of(const OwnedCode& owned, const Gpu& gpu,
                                    const Environment& target, const CudaRules& rules);

/// For code with no shortfall: how many of its source files have one. A sample cannot tell.
Problems remarks_on_kernels(const GpuCode& code, const Gpu& gpu, const Environment& target,
                            const CudaRules& rules);

/// For code that is not known library by library.
Problems judge_gpu_code(const GpuCode& code, const Environment& target, const Knowledge& rules,
                        const std::optional<Version>& torch = {});

/// Whether the driver runs programs of this CUDA major.
Problems judge_driver(uint64_t cuda_major, const Environment& target,
                      const std::optional<Version>& torch = {});

/// The limits that a package's host code sets, such as FlashAttention 2 below sm_80. An unknown
/// version is taken for the latest.
Problems judge_gpu_limits(const std::string& package, const std::optional<Version>& version,
                          const Environment& target, const Knowledge& rules);

/// The CUDA major that the libraries' needs name; 0 where they do not tell.
uint64_t cuda_major_of(const std::vector<const Binary*>& binaries, const Knowledge& rules);

}  // namespace whlfit
