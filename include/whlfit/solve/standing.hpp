// What the wheels of one package are compared by, once they have been looked at.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"

namespace whlfit {

/// Leaves out torch's problem, which every wheel of the package would have alike.
Problems own_problems(Problems problems);

/// A warning that the wheel was not read does not count.
Verdict standing_of(const Problems& problems);

/// Whether an unread wheel may well fail over something that its name does not promise.
bool leaves_room_for_doubt(const WheelFacts& facts, const Judge& judge);

}  // namespace whlfit
