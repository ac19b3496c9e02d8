// `doctor --import`: the real import has the last word on what the files could not tell.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <vector>

namespace whlfit {

struct Examined {
  const Distribution* package = nullptr;
  WheelFacts* facts = nullptr;
  WheelAssessment assessment;
};

/// Imports each in processes of its own, side by side, and corrects its assessment.
void try_real_imports(std::vector<Examined>& packages, const Judge& judge);

}  // namespace whlfit
