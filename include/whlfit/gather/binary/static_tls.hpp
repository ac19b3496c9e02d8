// How much of glibc's spare static thread-local storage a library takes.
//
// Code built with -ftls-model=initial-exec finds its variables at a fixed offset from the thread
// pointer. glibc keeps under 2 KiB there for libraries that come by dlopen, and one such variable
// moves the library's whole PT_TLS block into it. The relocations tell whether it has one. The
// DF_STATIC_TLS flag does not, as it is also set for a use of another library's variables.

#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"

#include <cstdint>
#include <optional>
#include <string_view>

namespace whlfit {

/// In bytes. Reads nothing, and gives 0, for a library with no thread-local storage or for a
/// machine other than x86-64 and AArch64. Throws where the relocations lie outside the file.
uint64_t static_tls(const ElfLayout& layout, const DynamicTables& tables, ByteSource& source);

/// False where the linker's flags rule it out. That spares reading megabytes of relocations in
/// torch's libraries. Only linkers for x86-64 can be trusted to set DF_STATIC_TLS.
bool may_need_static_tls(const ElfLayout& layout, const DynamicTables& tables);

/// static_tls without the dynamic segment, from the relocations that follow the tables at
/// `tables_end`. `head` is the start of `source`, already read. Nothing where they are not there,
/// or go on for more than a few megabytes.
std::optional<uint64_t> static_tls_from_head(const ElfLayout& layout, const DynamicTables& tables,
                                             std::string_view head, uint64_t tables_end,
                                             ByteSource& source);

}  // namespace whlfit
