// After a failed import from the stage: which package of the plan is to blame, and what to ask for
// in its place.
//
// Many a package sets no upper bound on its dependencies, and stops importing once one of them has
// a new major version. The metadata cannot show that, and the traceback can.

#pragma once

#include "whlfit/app/install/imports.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/model/causes/install.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The package of the plan in which the import ended. Nothing where that is a named package's own
/// fault, since whoever names a package wants to hear that it fails.
std::optional<HeldBack> blame_for(const ImportFailure& failure, const Plan& plan,
                                  const InstallWork& work);

/// Rules out the series of that version for the next plan. A named package must stay newer than its
/// installed copy, and the other named ones keep their versions. Returns whether there is anything
/// left to try.
bool step_back(const HeldBack& blamed, ResolveJob& job);

}  // namespace whlfit
