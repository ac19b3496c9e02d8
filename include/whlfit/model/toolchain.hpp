#pragma once

#include "whlfit/pep/version.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

/// What a source build would use on this machine.
struct Toolchain {
  std::string nvcc;             ///< Where it is, or was looked for.
  std::optional<Version> cuda;  ///< Nothing where there is no nvcc.
  std::optional<Version> gcc;
  uint64_t memory = 0;  ///< Free bytes.
  size_t cores = 1;
};

}  // namespace whlfit
