#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/render/words.hpp"

namespace whlfit {

/// A sentence, and where there is one a command for the target.
QuotedFix words_for(const Action& action, const Backdrop& backdrop);

/// One FindWheel for several packages that fail.
QuotedFix find_wheels_fix(const Strings& packages, const Backdrop& backdrop);

}  // namespace whlfit
