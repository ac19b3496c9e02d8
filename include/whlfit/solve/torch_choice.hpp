// Which builds of torch would work on a machine.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

/// Every known CUDA build in which the judge finds no fault on the target's Python, glibc, driver
/// and GPUs. The newest release comes first, and within a release PyPI's build, then the newest
/// CUDA.
std::vector<Torch> suitable_torches(const Environment& target, const Knowledge& rules);

/// The same, those nearest to the target's own torch first, and without that one.
std::vector<Torch> other_suitable_torches(const Environment& target, const Knowledge& rules);

}  // namespace whlfit
