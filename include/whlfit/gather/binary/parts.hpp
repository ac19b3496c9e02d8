// Where a library's strings and GPU code lie, in an ELF file and in a DLL.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>

namespace whlfit {

struct LibraryParts : Binary::Bookmarks {
  bool has_kpack = false;  ///< Its code for AMD's GPUs was moved out, so `amd_code` is empty.
};

LibraryParts parts_of(const ElfLayout& layout, const Sections& sections, uint64_t file_size);
LibraryParts parts_of(const PeLayout& layout);

/// All the GPU code in a file of either kind, which has cheap random access. Throws a corrupt Error
/// for a damaged one.
GpuCode read_gpu_code(ByteSource& source);

/// The part of that which is for AMD's GPUs.
AmdCode amd_code_in(const LibraryParts& parts, ByteSource& source);

}  // namespace whlfit
