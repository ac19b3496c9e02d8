// The symbols of the torch history, sorted and deflated in blocks, so that a look-up inflates one.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Reads rules/torch-symbols.bin, whose layout tools/symbol_table.py describes.
/// A slot is one library of one torch build.
class SymbolTable {
 public:
  /// A bit set of the slots that export a symbol. Empty for a symbol that none does.
  struct Slots {
    std::string_view bits;
    bool has(size_t slot) const {
      return slot / 8 < bits.size() &&
             (static_cast<unsigned char>(bits[slot / 8]) >> (slot % 8) & 1U) != 0;
    }
  };

  explicit SymbolTable(std::string_view data);

  size_t slot_count() const { return m_slots; }
  Slots find(std::string_view name) const;
  Strings starting_with(std::string_view prefix, size_t most) const;

 private:
  struct Row {
    uint32_t offset;
    uint32_t stored_size;
    uint32_t size;
    uint32_t first_name;
  };

  size_t block_for(std::string_view name) const;
  /// Passes each name and its slots to `visit`, in order, until that returns false.
  bool scan(size_t block, const std::function<bool(std::string_view, Slots)>& visit) const;

  std::string_view m_data;
  size_t m_slots;
  std::vector<Row> m_rows;
  mutable std::mutex m_mutex;
  mutable std::map<size_t, std::string> m_inflated;
  mutable std::map<std::string, Slots, std::less<>> m_found;
};

}  // namespace whlfit
