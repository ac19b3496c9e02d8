#pragma once

#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/model/candidate.hpp"

#include <functional>
#include <optional>

namespace whlfit {

/// Fetches the chosen wheels and plans their install. Where one cannot be had without harm, the
/// next best takes its place in the report. With no plan, the report says why the best could not be
/// had.
///
/// `deferred` is set while there is a stage to clear away, and stays set with a plan.
std::optional<Plan> plan_best_wheels(const InstallWork& work,
                                     const std::function<void(const Candidate&)>& approve,
                                     std::optional<DeferredInterrupts>& deferred);

/// Where no wheel fits outright, looks among the versions that torch and the installed packages
/// allow. There may be more newer ones than the resolver opens.
void look_among_allowed(ResolveJob& job);

}  // namespace whlfit
