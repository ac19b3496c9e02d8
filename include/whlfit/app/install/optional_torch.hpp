// A package may use torch without requiring it, and say in an extra which torch it can use. Beside
// an older one it imports all the same, with its torch half turned off, as transformers does.

#pragma once

#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/resolve_job.hpp"

#include <optional>

namespace whlfit {

/// Where a chosen wheel cannot use the installed torch, takes the newest version that can.
void prefer_versions_for_this_torch(ResolveJob& job);

/// It is a harm where an older dependency would do, or where the installed copy can use this torch.
/// Otherwise the plan gets a warning.
std::optional<Harm> judge_optional_torch(Plan& plan, ResolveJob& job);

}  // namespace whlfit
