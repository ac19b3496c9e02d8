// Requirements that reach torch through a third package.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// For a wheel that is not installed: a triton or NVIDIA package that torch does not accept, or a
/// torchvision or the like that goes with another torch. An installer would then replace torch.
Problems judge_indirect_pins(const WheelFacts& facts, const Environment& target,
                             const Knowledge& rules);

}  // namespace whlfit
