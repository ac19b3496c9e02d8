#pragma once

#include "whlfit/model/toolchain.hpp"

namespace whlfit {

/// Runs nvcc and the C++ compiler for their versions.
Toolchain find_toolchain();

}  // namespace whlfit
