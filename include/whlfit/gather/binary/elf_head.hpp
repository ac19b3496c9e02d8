// Reads a library's symbols from its first megabyte or so, where the whole may be a gigabyte.
//
// A deflated member can only be read from its start, and the dynamic segment, which says where the
// tables are, comes last. Linkers put the tables first and end to end, each in its own order, so
// they are found by their structure and checked against each other.

#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// The symbol and version tables at the start of a library.
class ElfHead {
 public:
  /// Null where the tables are not all there, or do not agree with each other.
  /// `file_name` tells the soname from the libraries that are needed.
  static std::unique_ptr<ElfHead> find(const ElfLayout& layout, ByteSource& source,
                                       std::string_view file_name);

  /// Its dynamic entries are inferred from the strings that no symbol or version uses.
  DynamicTables tables;
  /// Some of those strings are neither a library's name nor a search path.
  bool unexplained_strings = false;
  /// As in Linkage.
  std::optional<uint64_t> static_tls;

 private:
  std::string m_bytes;
};

}  // namespace whlfit
