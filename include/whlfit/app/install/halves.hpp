// Keeps a package and its native other half at versions that go together. No installer does, since
// the pin is under an extra, and an import may pass all the same: jax only loses its GPU.

#pragma once

#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>
#include <vector>

namespace whlfit {

/// `facts` and `assessment` are of the plan's packages, in their order.
std::optional<Harm> judge_halves(Plan& plan, const std::vector<WheelFacts>& facts,
                                 const Assessment& assessment, const InstallWork& work);

}  // namespace whlfit
