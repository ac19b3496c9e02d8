#pragma once

#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/judge/wheel_work.hpp"

namespace whlfit {

/// Notes which GPUs the wheel serves, and judges its code on the target's GPUs and driver.
void judge_gpus(const PackageImport& import, WheelWork& work);

}  // namespace whlfit
