// Whether Python can import a package's compiled modules, apart from whether they link.

#pragma once

#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <vector>

namespace whlfit {

/// That it is named for another Python or system, or built for NumPy 1.
std::optional<Problem> flaw_of_module(const Binary& binary, const WheelFacts& facts,
                                      const Environment& target);

/// Modules that the package imports, and whose file is absent or is no module.
Problems judge_missing_modules(const WheelFacts& facts, const Pins& pins, const Knowledge& rules,
                               std::vector<Unread>& unread);

/// NumPy 1 in a plain library, or beside a NumPy 2 that is yet to come.
Problems judge_numpy_use(const WheelFacts& facts, const std::vector<const Binary*>& used,
                         const Pins& pins, const Environment& target, bool fails_anyway,
                         std::vector<Unread>& unread);

}  // namespace whlfit
