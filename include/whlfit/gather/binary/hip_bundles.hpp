// AMD's GPU code: a row of clang's offload bundles, about one for each source file. Each starts
// with a table of its targets. A compressed one has that inside, so its start is inflated.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <cstddef>
#include <cstdint>

namespace whlfit {

/// The targets of the first `most` bundles in a section. Throws a corrupt Error for a damaged one.
AmdCode read_amd_code(ByteSource& source, Extent section, size_t most = SIZE_MAX);

}  // namespace whlfit
