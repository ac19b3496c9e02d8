#pragma once

#include "whlfit/check/loader.hpp"

namespace whlfit {

/// Does to `process` what `import torch` does, and returns what would stop it.
LoadResult import_torch(Process& process, const Environment& target, bool verify);

}  // namespace whlfit
