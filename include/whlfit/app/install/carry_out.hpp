// From the chosen wheels to the end of the install: plan, show, commit, and after a failed trial
// import plan again.

#pragma once

#include "whlfit/app/install.hpp"
#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/transaction.hpp"
#include "whlfit/app/resolve_job.hpp"

#include <optional>

namespace whlfit {

/// Adds what happened to the job's report, and returns the plan that the report speaks of, if there
/// is one. `transaction` is null for a dry run.
std::optional<Plan> carry_out(ResolveJob& job, const InstallRequest& request,
                              const Destination& destination, Transaction* transaction);

}  // namespace whlfit
