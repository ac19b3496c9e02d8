#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/environment.hpp"

namespace whlfit {

/// Whether the user built it, so that a wheel of the same name may be another program.
bool is_own_build(const Distribution& package, const Environment& target, Services& services);
/// Whether it is that or conda's, so that no index has the very build.
bool is_own_or_condas(const Distribution& package, const Environment& target, Services& services);

}  // namespace whlfit
