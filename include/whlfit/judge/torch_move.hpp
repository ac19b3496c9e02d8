#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"

#include <optional>
#include <vector>

namespace whlfit {

/// The most common story of a broken environment: several packages were built for one torch
/// release, and it is not the installed one. Nothing where fewer than two agree on one.
std::optional<TorchMove> find_torch_move(const std::vector<WheelReport>& wheels,
                                         const Environment& target);

}  // namespace whlfit
