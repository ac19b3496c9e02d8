// How much of glibc's spare static thread-local storage a library takes.
//
// Code built with -ftls-model=initial-exec finds its variables at a fixed offset from the thread
// pointer. glibc keeps under 2 KiB there for libraries that come by dlopen, and one such variable
// moves the library's whole PT_TLS block into it. The relocations tell whether it has one. The
// DF_STATIC_TLS flag does not, as it is also set for a use of another library's variables.

#pragma once

#include "whlfit/gather/binary/table_places.hpp"

#include <cstdint>

namespace whlfit {

/// In bytes. Reads nothing, and gives 0, where the headers or the flags rule it out, and for a
/// machine other than x86-64 and AArch64. Throws where the relocations lie outside the file.
uint64_t static_tls(const ElfLayout& layout, const TablePlaces& places, ByteSource& source);

}  // namespace whlfit
