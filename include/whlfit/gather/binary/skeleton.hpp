// Has LIEF decode a library's dynamic entries, undefined symbols and versions.
//
// LIEF takes a whole file into memory, so it gets a skeleton: the byte ranges that the dynamic
// segment names, copied as they are, and headers that put each at the address which it had.
//
// The exports are only ever asked for by name, so they are hashed where they lie. LIEF reads a name
// a byte at a time, and would take longer over libtorch's than all else in a check of its wheel.

#pragma once

#include "whlfit/gather/binary/table_places.hpp"

#include <memory>

namespace whlfit {

/// Completes `from_headers` with what the tables say. Throws a corrupt Error where they are past a
/// limit, or where LIEF refuses them or finds fewer symbols or versions than they hold.
std::shared_ptr<Library> decode_library(const ElfLayout& layout, const TablePlaces& places,
                                        ByteSource& source, Linkage from_headers);

}  // namespace whlfit
