// `doctor --import`: the real import has the last word on what the files could not tell.

#pragma once

#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

struct Examined {
  const Distribution* package = nullptr;
  WheelAssessment assessment;
};

/// Imports each in processes of its own, side by side, and corrects its assessment.
void try_real_imports(std::vector<Examined>& packages, const Environment& target,
                      const Knowledge& rules);

}  // namespace whlfit
