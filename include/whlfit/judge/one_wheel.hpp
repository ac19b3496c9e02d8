// All the checks of one wheel, on as many of its facts as are known.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <span>
#include <string>

namespace whlfit {

/// The environment that a wheel would be imported in.
struct Setting {
  const Environment& target;  ///< With the wheel laid over it, where its binaries are known.
  const TagSet& tags;
  const Pins& pins;
  const Startup* startup = nullptr;           ///< Needed only where its binaries are known.
  std::span<const std::string> dependencies;  ///< The packages that installing it brings.
};

/// It says nothing of torch's own problems. Throws a corrupt Error where its libraries' needs have
/// no end.
WheelAssessment assess_wheel(const WheelFacts& facts, const Setting& setting,
                             const Knowledge& rules);

}  // namespace whlfit
