#pragma once

#include "whlfit/model/environment.hpp"

namespace whlfit {

/// The processor, glibc and loader settings of whlfit's own process, with this machine's files.
Environment this_machine();

}  // namespace whlfit
