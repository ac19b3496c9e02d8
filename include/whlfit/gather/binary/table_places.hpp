// Where the tables that the loader reads lie in a library, and how long they are.
//
// This follows the dynamic segment's addresses, as the loader does, and decodes no name. Every
// number comes from the file, so any function may throw a corrupt Error.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace whlfit {

constexpr size_t k_most_versions = 4096;
/// What the undefined symbols may take in memory, and what each takes besides its name.
constexpr uint64_t k_most_import_bytes = 64 * k_mib;
constexpr uint64_t k_bytes_per_import = 200;

struct GnuHashHeader {
  uint32_t buckets;
  uint32_t first_hashed;
  uint32_t bloom_words;
  uint32_t bloom_shift;

  uint64_t buckets_at() const { return sizeof(GnuHashHeader) + uint64_t{8} * bloom_words; }
  uint64_t chain_at(uint64_t index) const {
    return buckets_at() + uint64_t{4} * buckets + 4 * (index - first_hashed);
  }
};

/// Each range is empty where the library has no such table.
struct TablePlaces {
  /// Gives bytes of the file, which must last until its next call.
  using Fetch = std::function<std::string_view(uint64_t offset, uint64_t size)>;

  static TablePlaces find(const ElfLayout& layout, const Fetch& fetch);

  /// That of the last dynamic entry with this tag; 0 where there is none.
  uint64_t value_of(int64_t tag) const;
  bool has(int64_t tag) const;

  std::vector<Elf64_Dyn> entries;  ///< Up to DT_NULL.
  Extent symbols;
  /// The undefined symbols are among the first this many. A GNU hash table covers the rest.
  uint64_t unhashed_symbols = 0;
  Extent strings;
  Extent gnu_hash;
  Extent sysv_hash;
  Extent version_indexes;
  /// Only their own chains tell where these two end, so each range runs on to the next table.
  Extent version_definitions;
  Extent version_needs;
};

/// Adds what the value of DT_FLAGS_1 says.
void add_flags(uint64_t flags, Linkage& linkage);

}  // namespace whlfit
