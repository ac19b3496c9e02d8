// Has LIEF decode what a library needs.
//
// LIEF copies the whole file that it is given, so it gets a skeleton of a few kilobytes: the ELF
// header, the dynamic entries, the undefined symbols and the version needs, with their names.
// Exports stay out, since only their hashes are kept.

#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"

namespace whlfit {

/// Completes `from_headers` with what the tables say. Throws a corrupt Error where LIEF refuses
/// them, or finds fewer symbols or versions than they hold.
LibraryPtr decode_library(const Elf64_Ehdr& header, const DynamicTables& tables,
                          Linkage from_headers);

}  // namespace whlfit
