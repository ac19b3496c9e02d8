#pragma once

#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Has the real driver load GPU code from a wheel that is not installed, on each kind of GPU.
Problems probe_wheel(WheelReader& wheel, const WheelDetails& judged, const Environment& target,
                     const Knowledge& rules);

}  // namespace whlfit
