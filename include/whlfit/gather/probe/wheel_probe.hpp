#pragma once

#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

/// Has the real driver load a container from a wheel that is not installed, and returns its answer.
/// For each kind of GPU it takes a container that should load there, where there is one.
Findings probe_wheel(WheelReader& wheel, const WheelResult& judged, const Environment& target);

}  // namespace whlfit
