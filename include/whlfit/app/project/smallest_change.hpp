#pragma once

#include "whlfit/app/project/attempt.hpp"
#include "whlfit/model/action.hpp"

#include <optional>

namespace whlfit {

/// After a failure: a few lines whose versions, or one whose absence, would let a set be found. It
/// has been found with that change.
std::optional<ChangeLines> smallest_change(const Attempt& failure, const SetWork& work);

}  // namespace whlfit
