#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/environment.hpp"

namespace whlfit {

/// Whether the user or conda built it, so that a wheel of the same name may be another program.
bool is_own_build(const Distribution& package, const Environment& target, Services& services);

}  // namespace whlfit
