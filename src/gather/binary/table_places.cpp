#include "whlfit/gather/binary/table_places.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

using Fetch = TablePlaces::Fetch;

constexpr uint64_t k_most_symbols = 2'000'000;
constexpr uint64_t k_most_string_bytes = 256 * k_mib;
constexpr uint64_t k_most_version_bytes = 256 * k_kib;

std::vector<Elf64_Dyn> read_entries(const ElfLayout& layout, const Fetch& fetch) {
  const auto* segment = layout.segment(PT_DYNAMIC);
  const auto start = layout.locate(segment->p_vaddr);
  const auto bytes = fetch(start.offset, std::min({start.size, segment->p_filesz, 64 * k_kib}));
  std::vector<Elf64_Dyn> entries;
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= bytes.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(bytes, at);
    if (entry.d_tag == DT_NULL) {
      break;
    }
    entries.push_back(entry);
  }
  return entries;
}

/// From a table's start to that of the next, or to the end of its segment.
Extent room_of(int64_t tag, const TablePlaces& places, const ElfLayout& layout) {
  constexpr std::array k_tables{DT_STRTAB, DT_SYMTAB,   DT_VERSYM, DT_VERNEED, DT_VERDEF,
                                DT_HASH,   DT_GNU_HASH, DT_RELA,   DT_JMPREL};
  const uint64_t address = places.value_of(tag);
  Extent room = layout.locate(address);
  for (const auto& entry : places.entries) {
    if (has(k_tables, entry.d_tag) && entry.d_un.d_ptr > address) {
      room.size = std::min(room.size, entry.d_un.d_ptr - address);
    }
  }
  return room;
}

/// Returns the number of symbols, or 0 for an empty table, which does not tell.
uint64_t measure_gnu_hash(TablePlaces& places, const Fetch& fetch) {
  auto& table = places.gnu_hash;
  const auto header = load<GnuHashHeader>(fetch(table.offset, sizeof(GnuHashHeader)), 0);
  // To the loader, a table with no buckets is one with no exports.
  if (header.buckets == 0) {
    return 0;
  }
  if (header.buckets > k_most_symbols || !std::has_single_bit(header.bloom_words) ||
      header.bloom_words > k_most_symbols || header.bloom_shift > 31 ||
      header.first_hashed > k_most_symbols) {
    fail_corrupt("its symbol hash table is damaged");
  }
  const auto buckets = fetch(table.offset + header.buckets_at(), uint64_t{4} * header.buckets);
  // Chains lie in the order of their buckets, so the last one in use ends the table.
  uint64_t last = 0;
  for (size_t at = buckets.size(); at > 0 && last == 0; at -= 4) {
    last = load<uint32_t>(buckets, at - 4);
  }
  if (last == 0) {
    table.size = header.chain_at(header.first_hashed);
    return 0;
  }
  if (last < header.first_hashed) {
    fail_corrupt("its symbol hash table is damaged");
  }
  while (last < k_most_symbols &&
         (load<uint32_t>(fetch(table.offset + header.chain_at(last), 4), 0) & 1U) == 0) {
    ++last;
  }
  table.size = header.chain_at(last + 1);
  places.unhashed_symbols = header.first_hashed;
  return last + 1;
}

uint64_t measure_sysv_hash(Extent& table, const Fetch& fetch) {
  const auto [buckets, chains] = load<std::array<uint32_t, 2>>(fetch(table.offset, 8), 0);
  if (buckets > k_most_symbols || chains > k_most_symbols) {
    fail_corrupt("its symbol hash table is damaged");
  }
  table.size = buckets == 0 ? 0 : 4 * (uint64_t{2} + buckets + chains);
  return chains;
}

/// For a library that exports nothing: its symbols end where the next table starts.
uint64_t count_in_room(Extent room, const Fetch& fetch) {
  uint64_t count = 1;
  // patchelf leaves filler where a table was, so stop at what is not a symbol.
  for (; (count + 1) * sizeof(Elf64_Sym) <= room.size && count < k_most_symbols; ++count) {
    const auto symbol =
        load<Elf64_Sym>(fetch(room.offset + count * sizeof(Elf64_Sym), sizeof(Elf64_Sym)), 0);
    if (symbol.st_info == 0 || symbol.st_other > 3 || ELF64_ST_BIND(symbol.st_info) > STB_WEAK) {
      break;
    }
  }
  return count;
}

}  // namespace

TablePlaces TablePlaces::find(const ElfLayout& layout, const Fetch& fetch) {
  TablePlaces places;
  if (!layout.has_dynamic_segment()) {
    return places;
  }
  places.entries = read_entries(layout, fetch);
  if (!places.has(DT_SYMTAB) || !places.has(DT_STRTAB)) {
    fail_corrupt("its dynamic segment names no symbol table");
  }
  const auto offset_of = [&](int64_t tag) { return layout.locate(places.value_of(tag)).offset; };

  uint64_t count = 0;
  if (places.has(DT_GNU_HASH)) {
    places.gnu_hash.offset = offset_of(DT_GNU_HASH);
    count = measure_gnu_hash(places, fetch);
  }
  if (count == 0 && places.has(DT_HASH)) {
    places.sysv_hash.offset = offset_of(DT_HASH);
    count = measure_sysv_hash(places.sysv_hash, fetch);
  }
  if (count == 0) {
    count = count_in_room(room_of(DT_SYMTAB, places, layout), fetch);
  }
  if (count > k_most_symbols || places.value_of(DT_STRSZ) > k_most_string_bytes) {
    fail_corrupt("its symbol tables are larger than the limit");
  }

  if (places.unhashed_symbols <= 1) {
    places.unhashed_symbols = count;
  }
  places.symbols = {offset_of(DT_SYMTAB), count * sizeof(Elf64_Sym)};
  places.strings = {offset_of(DT_STRTAB), places.value_of(DT_STRSZ)};
  if (places.has(DT_VERSYM)) {
    places.version_indexes = {offset_of(DT_VERSYM), count * 2};
  }
  const auto version_table = [&](int64_t tag) {
    Extent room = places.has(tag) ? room_of(tag, places, layout) : Extent();
    room.size = std::min(room.size, k_most_version_bytes);
    return room;
  };
  places.version_definitions = version_table(DT_VERDEF);
  places.version_needs = version_table(DT_VERNEED);
  return places;
}

uint64_t TablePlaces::value_of(int64_t tag) const {
  const auto entry = std::ranges::find(entries.rbegin(), entries.rend(), tag, &Elf64_Dyn::d_tag);
  return entry == entries.rend() ? 0 : entry->d_un.d_val;
}

bool TablePlaces::has(int64_t tag) const {
  return std::ranges::find(entries, tag, &Elf64_Dyn::d_tag) != entries.end();
}

void add_flags(uint64_t flags, Linkage& linkage) {
  constexpr uint64_t k_flag_pie = 0x08000000;  // DF_1_PIE, which old <elf.h> files lack.
  linkage.no_default_folders = (flags & DF_1_NODEFLIB) != 0;
  linkage.no_dlopen = (flags & DF_1_NOOPEN) != 0;
  linkage.program = linkage.program || (flags & k_flag_pie) != 0;
}

}  // namespace whlfit
