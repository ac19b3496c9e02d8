// The one place where a problem gets its severity and its verdict.
//
// A failure is an error, something that may go wrong is a warning, and a deciding fact that cannot
// be had is a warning that makes the verdict `unknown`. The few exceptions depend on what the
// answer is for, and all stand in verdict.cpp.

#pragma once

#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"

#include <cstdint>

namespace whlfit {

enum class Purpose : uint8_t {
  check,           ///< Will these wheels work?
  check_strictly,  ///< The same, for someone who wants to hear of harmless faults too.
  choose,          ///< Should this wheel be recommended, or installed with its dependencies?
  name_obstacle,   ///< Why was this listed wheel not chosen?
  examine,         ///< Is what is installed in order?
  explain,         ///< What made this error?
  mention,         ///< It has no bearing on the question, and is said in passing.
};

Weight weigh(const Problem& problem, Purpose purpose);

/// One finding for each cause, the root cause first. They have no fixes yet.
Findings weigh_all(const Problems& problems, Purpose purpose);
void put_in_order(Findings& findings);

Verdict verdict_of(const Problems& problems, Purpose purpose);
/// The first in their own order; null where there is none.
const Problem* first_error(const Problems& problems, Purpose purpose);

}  // namespace whlfit
