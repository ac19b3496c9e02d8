// Which GPUs an environment supports: those that torch and every package can run on.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <vector>

namespace whlfit {

/// Nothing where none of them has GPU code. Ignored packages do not count.
std::optional<ServedTogether> served_together(const std::vector<WheelReport>& wheels,
                                              const Environment& target, const Knowledge& rules);

}  // namespace whlfit
