// Which torch to change to, where torch itself is what is wrong.

#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// The CUDA build of the same release, or else the nearest that suits the machine.
Actions change_to_cuda_torch(const Environment& target, const Knowledge& rules);

/// The nearest other build that suits the GPUs and the driver. Nothing where neither is known.
Actions change_to_suitable_torch(const Environment& target, const Knowledge& rules);

/// On Windows, to a later patch, where the build is known to need that DLL and not to bring it.
Actions change_to_torch_without(const std::string& dll, const Environment& target,
                                const Knowledge& rules);

}  // namespace whlfit
