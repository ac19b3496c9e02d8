// What a package's Python code takes from others, against what they have.

#pragma once

#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Names that the installed release of another package has dropped, by the rules.
Problems judge_dropped_names(const WheelFacts& facts, const Pins& pins, const Environment& target,
                             const Knowledge& rules);

/// For an installed package: modules that are nowhere on the path. `known` are the problems that
/// it has already, which may say the same.
Problems judge_undeclared_imports(const WheelFacts& facts, const Problems& known, const Pins& pins,
                                  const Environment& target, const Knowledge& rules);

}  // namespace whlfit
