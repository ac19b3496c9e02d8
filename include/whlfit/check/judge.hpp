// The one judge. It takes facts and returns findings, and where a verdict would rest on too
// little, it says what else it wants read.

#pragma once

#include "whlfit/check/linking.hpp"

#include <vector>

namespace whlfit {

struct Judgement {
  WheelResult result;
  Wants wants;
};

Judgement judge_wheel(const WheelFacts& facts, const Starts& starts, const Environment& target,
                      const Strings& installed_together, bool strict);

/// Judges wheels as installed together, reading on in each until its verdict is settled.
/// What is wrong with the environment itself goes into `environment`.
std::vector<WheelResult> check_wheels(const std::vector<WheelReader*>& wheels,
                                      const Environment& given, bool strict, Findings& environment);

/// What stops torch from loading, or from using the GPUs.
Findings judge_environment(const Starts& starts, const Environment& target);

/// Why nothing can be judged, where the target has no Python.
Finding no_python_finding();

}  // namespace whlfit
