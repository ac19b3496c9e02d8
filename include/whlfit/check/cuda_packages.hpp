#pragma once

#include "whlfit/check/linking.hpp"

namespace whlfit {

/// Compares the nvidia-* wheels with what torch requires, and with what the loader really takes.
/// Where they explain why torch does not load, their fix goes into those `findings` too.
void judge_cuda_packages(const Starts& starts, const Environment& target, Findings& findings);

}  // namespace whlfit
