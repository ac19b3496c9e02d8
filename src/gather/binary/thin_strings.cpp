#include "whlfit/gather/binary/thin_strings.hpp"

#include "whlfit/gather/binary/symbol_tables.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_step = k_mib;

/// The whole pages between the two read as zeros afterwards.
void give_back(uint8_t* from, uint8_t* to) {
  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  from += -reinterpret_cast<uintptr_t>(from) % page;
  to -= reinterpret_cast<uintptr_t>(to) % page;
  if (from < to) {
    madvise(from, static_cast<size_t>(to - from), MADV_DONTNEED);
  }
}

/// Each name's offset with its symbol's index, in the table's order.
std::vector<std::pair<uint32_t, uint32_t>> exports_by_offset(const SymbolTables& tables) {
  std::vector<std::pair<uint32_t, uint32_t>> exports;
  exports.reserve(tables.count());
  for (uint32_t index = 1; index < tables.count(); ++index) {
    if (const auto symbol = tables.symbol(index); is_export(symbol)) {
      exports.emplace_back(symbol.st_name, index);
    }
  }
  std::ranges::sort(exports);
  return exports;
}

}  // namespace

std::vector<uint64_t> copy_thinly(ByteSource& source, Extent strings, std::string_view symbols,
                                  std::vector<uint64_t> kept, std::vector<uint8_t>& bytes) {
  SymbolTables tables{symbols};
  const auto exports = exports_by_offset(tables);
  std::ranges::sort(kept);
  std::vector<uint64_t> hashes(tables.count());
  uint8_t* const table = bytes.data() + bytes.size();
  auto next_export = exports.begin();
  auto next_kept = kept.begin();
  uint64_t name_bytes = 0;
  uint64_t settled = 0;
  for (uint64_t have = 0; have < strings.size;) {
    const uint64_t count = std::min(k_step, strings.size - have);
    source.read_onto(bytes, strings.offset + have, count);
    have += count;
    tables.strings = {reinterpret_cast<const char*>(table), have};
    // A name that starts before this has come whole.
    const uint64_t whole = have == strings.size ? UINT64_MAX : have - k_longest_name;
    for (; next_export != exports.end() && next_export->first < whole; ++next_export) {
      hashes[next_export->second] =
          ExportSet::hash_of(tables.export_name(next_export->first, name_bytes));
    }
    for (; next_kept != kept.end() && *next_kept < whole; ++next_kept) {
      const uint64_t end = *next_kept + tables.text(*next_kept).size() + 1;
      give_back(table + settled, table + *next_kept);
      settled = std::max(settled, end);
    }
    give_back(table + settled, table + std::min(whole, have));
  }
  return hashes;
}

}  // namespace whlfit
