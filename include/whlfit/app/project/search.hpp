// Finds the torch at which a project's lines have a set that works.

#pragma once

#include "whlfit/app/project/attempt.hpp"

#include <optional>

namespace whlfit {

/// `work.bound` is filled in here. The answer is the first torch that needs no long build, else the
/// one that needs the fewest, and else the failure that says most.
Attempt find_set(SetWork work);

}  // namespace whlfit
