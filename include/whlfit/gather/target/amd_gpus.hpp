// AMD's GPUs, as the kernel's driver lists them. That needs no ROCm, and starts nothing.

#pragma once

#include "whlfit/gather/target/this_machine.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"

#include <vector>

namespace whlfit {

/// Those that a program here would see, and as it would take them under HSA_OVERRIDE_GFX_VERSION.
std::vector<AmdGpu> find_amd_gpus(const FileSystem& files, const VariableReader& variable);

}  // namespace whlfit
