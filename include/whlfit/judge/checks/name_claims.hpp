// What a wheel's name, and the rules on its publisher, say of it. These stand in for its libraries
// until those are read. Names do lie, so every failure here is only claimed.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Against torch, glibc, the GPUs and the driver. Gives at most one problem with torch.
Problems judge_name_claims(const WheelFacts& facts, const Environment& target,
                           const Knowledge& rules);

}  // namespace whlfit
