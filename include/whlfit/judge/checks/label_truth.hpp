// A wheel's name against its libraries, once those are read.

#pragma once

#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <vector>

namespace whlfit {

/// Whether the required libraries were all found to load with the target's torch.
enum class Links : uint8_t { no, yes };

/// Where the name contradicts the binary, and where a wheel links with a torch that it was not
/// built for.
Problems judge_label(const WheelFacts& facts, const std::vector<const Binary*>& used,
                     const TorchNeeds& needs, Links links, const Environment& target,
                     const Knowledge& rules);

/// A build without GPU code works with a CUDA or ROCm torch, but is seldom what was wanted.
Problems judge_cpu_build(const WheelFacts& facts, const Environment& target,
                         const Knowledge& rules);

/// For libraries that link through torch's C++ interface, where nothing says which release they are
/// for: whether their assertions date them to another.
Problems judge_torch_marks(const WheelFacts& facts, const std::vector<const Binary*>& used,
                           const Environment& target, const Knowledge& rules,
                           std::vector<Unread>& unread);

}  // namespace whlfit
