// Which build of torch a version stands for, and which one a folder of libraries is.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// The torch that `--torch 2.4.0+cu121` means. With no local part it is PyPI's build.
Torch describe_torch(const Version& version, const Platform& platform, const Knowledge& rules);
/// PyTorch's own build of a release for this CUDA.
Torch describe_cuda_torch(Version release, const Version& cuda, const Platform& platform,
                          const Knowledge& rules);

/// Whether this is the build that a plain `pip install torch==VERSION` gives.
bool is_default_build(const TorchBuild& torch, const Platform& platform, const Knowledge& rules);

/// Fills in what the libraries in `torch.folder` say of its C++ ABI and, where that is still
/// unknown, of its accelerator.
void read_torch_libraries(Torch& torch, LibraryStore& libraries, System system,
                          const Knowledge& rules);

}  // namespace whlfit
