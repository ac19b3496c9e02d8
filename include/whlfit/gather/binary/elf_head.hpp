#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"

#include <memory>
#include <string>
#include <string_view>

namespace whlfit {

/// Finds the symbol and version tables at the start of a library, by their structure.
///
/// A deflated member can only be read from its start, and the dynamic segment, which says where
/// the tables are, comes last. Linkers put the tables first and end to end, each in its own order.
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

 private:
  std::string m_bytes;
};

}  // namespace whlfit
