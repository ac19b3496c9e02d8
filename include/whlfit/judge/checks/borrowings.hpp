// What a package's Python code takes from others, against what they have.

#pragma once

#include "whlfit/judge/checks/missing_dependencies.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Names that the installed release of another package has dropped, by the rules.
Problems judge_dropped_names(const WheelFacts& facts, const Pins& pins, const Environment& target,
                             const Knowledge& rules, std::vector<Unread>& unread);

/// For an installed package: modules that are nowhere on the path.
Problems judge_undeclared_imports(const WheelFacts& facts, const Pins& pins,
                                  const Environment& target, const Knowledge& rules,
                                  std::vector<Unread>& unread);

}  // namespace whlfit
