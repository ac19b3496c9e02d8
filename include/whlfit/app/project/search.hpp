// Finds the torch at which a project's lines have a set that works.

#pragma once

#include "whlfit/app/project/attempt.hpp"

#include <optional>

namespace whlfit {

/// `work.bound` is filled in here. The answer is the first torch that needs no long build, else the
/// one that needs the fewest, and else the failure that says most.
Attempt find_set(SetWork work);

/// After a failure: the fewest lines whose versions, or whose absence, would let a set be found.
std::optional<ChangeLines> smallest_change(const Attempt& failure, const SetWork& work);

}  // namespace whlfit
