// The packages that a uv project takes from one certain index. The resolver knows nothing of that,
// and would take a public package of the name.
#pragma once

#include "whlfit/app/project/rest.hpp"

#include <optional>

namespace whlfit {

/// Fixes each to what uv would take from there. Returns why one cannot be had.
std::optional<Problem> fix_pinned(RestQuestion& question, const InstallerSettings& settings,
                                  const ProjectJob& job);

}  // namespace whlfit
