// A DLL as it would lie in memory, read a page at a time. Its tables point to and fro, and going
// back in a deflated file is slow, so every page is kept.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace whlfit {

/// Each function throws a corrupt Error for an address outside the sections, and past a limit.
class PePages {
 public:
  PePages(const PeLayout& layout, ByteSource& source) : m_layout(layout), m_source(source) {}

  /// Reads as much of a range as the section of its start holds, in one pass.
  void read_ahead(Extent range);

  template <typename T>
  T value_at(uint64_t address) {
    return load<T>(bytes_at(address, sizeof(T)), 0);
  }
  std::string text_at(uint64_t address);
  /// Changes the copy here.
  void put(uint64_t address, uint32_t value);

  /// A DLL that holds nothing but the pages that were asked for, with its imports at `imports`.
  std::string skeleton(Extent imports) const;

 private:
  std::string& load_page(uint64_t start);
  std::string& page_at(uint64_t address);
  std::string bytes_at(uint64_t address, uint64_t size);

  const PeLayout& m_layout;
  ByteSource& m_source;
  std::map<uint64_t, std::string> m_pages;
  std::set<uint64_t> m_asked_for;
  uint64_t m_text_bytes = 0;
};

}  // namespace whlfit
