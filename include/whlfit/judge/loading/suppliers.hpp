// Which symbols a library could supply, going by its name alone.
//
// A library may be missing for a good reason: a dependency will bring it, or it is the driver's and
// this is a build machine. It then excuses the symbols that could be its own, and no others.

#pragma once

#include "whlfit/model/library.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <string>

namespace whlfit {

enum class Supplies : uint8_t { no, perhaps, yes };

/// `user` is the linkage of the library that imports the symbol.
Supplies could_supply(const std::string& library, const Import& symbol, const Linkage& user,
                      const Knowledge& rules);

/// The CUDA library whose exports begin as this symbol does; null where there is none.
const CudaLibrary* cuda_library_of(const std::string& symbol, const Knowledge& rules);

}  // namespace whlfit
