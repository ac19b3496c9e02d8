// What a package's own code asks for as it runs, which only the rules can know.

#pragma once

#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Versions of other packages that it stops at.
Problems judge_refused_versions(const WheelFacts& facts, const Pins& pins,
                                const Environment& target, const Knowledge& rules);

/// The system's libraries that it opens by name, and the compiler that it runs.
Problems judge_run_time_needs(const WheelFacts& facts, const Startup& startup,
                              const Environment& target, const Knowledge& rules);

}  // namespace whlfit
