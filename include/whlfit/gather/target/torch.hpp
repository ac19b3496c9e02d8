#pragma once

#include "whlfit/model/environment.hpp"

#include <optional>

namespace whlfit {

/// The installed torch, from its files alone: importing it takes seconds, and may be what is
/// broken.
std::optional<Torch> find_torch(const Environment& target);

/// What the libraries in `torch.folder` say of its C++ ABI and, failing version.py, of its
/// accelerator.
void read_torch_libraries(Torch& torch, LibraryStore& libraries);

/// Separate, since it reads a few thousand headers and only matters where a GPU is known.
void read_torch_gpu_code(Torch& torch);

}  // namespace whlfit
