// NVIDIA's fat binaries. The layout is undocumented; docs/verdicts.md gives the fields read here.

#pragma once

#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <vector>

namespace whlfit {

/// Searches a range for containers, reading forwards only, and stops after `most` of them.
/// Each result is a group of one container. What does not hold together as one is passed over.
std::vector<GpuCode::Group> find_containers(ByteSource& source, Extent range, size_t most);

/// The code in the .nv_fatbin section of a file with cheap random access.
GpuCode read_gpu_code(ByteSource& source);

/// Throws unless `containers` fill the section, since the driver would refuse what is left.
GpuCode gpu_code_in(const std::vector<GpuCode::Group>& containers, Extent section,
                    ByteSource& source);

}  // namespace whlfit
