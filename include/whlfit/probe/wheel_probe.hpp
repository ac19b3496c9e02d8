#pragma once

#include "whlfit/model/report.hpp"
#include "whlfit/wheel/wheel_reader.hpp"

namespace whlfit {

/// Has the real driver load a container from a wheel that is not installed, and returns its answer.
/// For each kind of GPU it takes a container that should load there, where there is one.
Findings probe_wheel(WheelReader& wheel, const WheelResult& judged, const Target& target);

}  // namespace whlfit
