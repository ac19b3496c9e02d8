#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"

namespace whlfit {

/// Has LIEF decode what a library needs.
///
/// LIEF copies the whole file that it is given, so it gets a skeleton of a few kilobytes: the ELF
/// header, the dynamic entries, the undefined symbols and the version needs, with their names.
/// Exports stay out, since only their hashes are kept.
LibraryPtr decode_library(const Elf64_Ehdr& header, const DynamicTables& tables,
                          Linkage from_headers);

}  // namespace whlfit
