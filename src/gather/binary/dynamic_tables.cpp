#include "whlfit/gather/binary/dynamic_tables.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_most_symbols = 2'000'000;
constexpr uint64_t k_most_string_bytes = 256 * k_mib;
constexpr size_t k_most_name_bytes = 64 * k_kib;
constexpr size_t k_most_versions = 4096;
constexpr uint64_t k_most_version_bytes = 256 * k_kib;
constexpr size_t k_usual_most_imports = 10'000;
constexpr uint16_t k_hidden = 0x8000;
constexpr uint64_t k_cache_line = 64;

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

void prefetch(std::string_view bytes, uint64_t offset, uint64_t size) {
  for (uint64_t at = offset; at < std::min(offset + size, bytes.size()); at += k_cache_line) {
    __builtin_prefetch(&bytes[at]);
  }
}

bool is_export(const Elf64_Sym& symbol) {
  const auto visibility = ELF64_ST_VISIBILITY(symbol.st_other);
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
         visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

/// For a library that exports nothing: its symbols end where the next table starts.
uint64_t count_by_neighbours(const std::vector<Elf64_Dyn>& dynamic, uint64_t address, Extent extent,
                             const DynamicTables::Fetch& fetch) {
  constexpr std::array k_tables{DT_STRTAB,   DT_VERSYM, DT_VERNEED, DT_VERDEF,
                                DT_GNU_HASH, DT_RELA,   DT_JMPREL};
  for (const auto& entry : dynamic) {
    if (has(k_tables, entry.d_tag) && entry.d_un.d_ptr > address) {
      extent.size = std::min(extent.size, entry.d_un.d_ptr - address);
    }
  }
  uint64_t count = 1;
  // patchelf leaves filler where a table was, so stop at what is not a symbol.
  for (; (count + 1) * sizeof(Elf64_Sym) <= extent.size && count < k_most_symbols; ++count) {
    const auto symbol =
        load<Elf64_Sym>(fetch(extent.offset + count * sizeof(Elf64_Sym), sizeof(Elf64_Sym)), 0);
    if (symbol.st_info == 0 || symbol.st_other > 3 || ELF64_ST_BIND(symbol.st_info) > STB_WEAK) {
      break;
    }
  }
  return count;
}

}  // namespace

uint32_t sysv_hash(std::string_view name) {
  uint32_t hash = 0;
  for (const char c : name) {
    hash = (hash << 4U) + static_cast<unsigned char>(c);
    hash = (hash ^ ((hash & 0xF0000000) >> 24U)) & 0x0FFFFFFFU;
  }
  return hash;
}

GnuHashShape measure_gnu_hash(uint64_t offset, const DynamicTables::Fetch& fetch) {
  const auto header = load<GnuHashHeader>(fetch(offset, sizeof(GnuHashHeader)), 0);
  if (header.buckets == 0 || header.buckets > k_most_symbols ||
      !std::has_single_bit(header.bloom_words) || header.bloom_words > k_most_symbols ||
      header.bloom_shift > 31 || header.first_hashed > k_most_symbols) {
    fail_corrupt("its symbol hash table is damaged");
  }
  const auto buckets = fetch(offset + header.buckets_at(), uint64_t{4} * header.buckets);
  // Chains lie in the order of their buckets, so the last one in use ends the table.
  uint64_t last = 0;
  for (size_t at = buckets.size(); at > 0 && last == 0; at -= 4) {
    last = load<uint32_t>(buckets, at - 4);
  }
  if (last == 0) {
    return {header.chain_at(header.first_hashed), header.first_hashed, 0};
  }
  if (last < header.first_hashed) {
    fail_corrupt("its symbol hash table is damaged");
  }
  while (last < k_most_symbols &&
         (load<uint32_t>(fetch(offset + header.chain_at(last), 4), 0) & 1U) == 0) {
    ++last;
  }
  return {header.chain_at(last + 1), header.first_hashed, last + 1};
}

std::vector<Elf64_Dyn> read_dynamic_segment(const ElfLayout& layout,
                                            const DynamicTables::Fetch& fetch) {
  std::vector<Elf64_Dyn> dynamic;
  if (!layout.has_dynamic_segment()) {
    return dynamic;
  }
  const auto* segment = layout.segment(PT_DYNAMIC);
  const auto start = layout.locate(segment->p_vaddr);
  const auto entries = fetch(start.offset, std::min({start.size, segment->p_filesz, 64 * k_kib}));
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= entries.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(entries, at);
    if (entry.d_tag == DT_NULL) {
      break;
    }
    dynamic.push_back(entry);
  }
  return dynamic;
}

DynamicTables DynamicTables::locate(const ElfLayout& layout, const Fetch& fetch) {
  DynamicTables tables;
  if (!layout.has_dynamic_segment()) {
    return tables;
  }
  tables.dynamic = read_dynamic_segment(layout, fetch);
  std::map<int64_t, uint64_t> value;
  for (const auto& entry : tables.dynamic) {
    value[entry.d_tag] = entry.d_un.d_val;
  }
  if (!value.contains(DT_SYMTAB) || !value.contains(DT_STRTAB)) {
    fail_corrupt("its dynamic segment names no symbol table");
  }
  const auto table = [&](int64_t tag, uint64_t size) {
    return fetch(layout.locate(value[tag]).offset, size);
  };
  const auto open_table = [&](int64_t tag) {
    return table(tag, std::min(layout.locate(value[tag]).size, k_most_version_bytes));
  };

  uint64_t count = 0;
  if (value.contains(DT_GNU_HASH)) {
    const auto shape = measure_gnu_hash(layout.locate(value[DT_GNU_HASH]).offset, fetch);
    tables.gnu_table = table(DT_GNU_HASH, shape.size);
    count = shape.symbol_count;
  }
  if (count == 0 && value.contains(DT_HASH)) {
    const auto [buckets, chains] = load<std::array<uint32_t, 2>>(table(DT_HASH, 8), 0);
    if (buckets == 0 || buckets > k_most_symbols || chains > k_most_symbols) {
      fail_corrupt("its symbol hash table is damaged");
    }
    tables.sysv_table = table(DT_HASH, 4 * (uint64_t{2} + buckets + chains));
    count = chains;
  }
  if (count == 0) {
    count = count_by_neighbours(tables.dynamic, value[DT_SYMTAB], layout.locate(value[DT_SYMTAB]),
                                fetch);
  }
  if (count > k_most_symbols || value[DT_STRSZ] > k_most_string_bytes) {
    fail_corrupt("its symbol tables are larger than the limit");
  }

  tables.symbols = table(DT_SYMTAB, count * sizeof(Elf64_Sym));
  tables.strings = table(DT_STRTAB, value[DT_STRSZ]);
  if (value.contains(DT_VERSYM)) {
    tables.version_indexes = table(DT_VERSYM, count * 2);
  }
  if (value.contains(DT_VERDEF)) {
    tables.read_version_definitions(open_table(DT_VERDEF));
  }
  if (value.contains(DT_VERNEED)) {
    tables.read_version_needs(open_table(DT_VERNEED));
  }
  return tables;
}

size_t DynamicTables::read_version_needs(std::string_view table) {
  size_t end = 0;
  for (size_t at = 0, step = 1; step != 0; at += step) {
    const auto need = load<Elf64_Verneed>(table, at);
    if (need.vn_version != 1) {
      fail_corrupt("its version needs are damaged");
    }
    size_t count = 0;
    for (size_t aux_at = at + need.vn_aux, aux_step = 1; aux_step != 0;
         aux_at += aux_step, ++count) {
      const auto aux = load<Elf64_Vernaux>(table, aux_at);
      if (needs.size() == k_most_versions) {
        fail_corrupt("its version needs do not end");
      }
      needs.push_back(
          {need.vn_file, aux.vna_name, aux.vna_hash, (aux.vna_flags & VER_FLG_WEAK) != 0});
      version_names[aux.vna_other & ~k_hidden] = aux.vna_name;
      end = std::max({end, at + sizeof need, aux_at + sizeof aux});
      aux_step = aux.vna_next;
    }
    if (count != need.vn_cnt) {
      fail_corrupt("its version needs are damaged");
    }
    step = need.vn_next;
  }
  version_needs = table.substr(0, end);
  return end;
}

size_t DynamicTables::read_version_definitions(std::string_view table) {
  size_t end = 0;
  for (size_t at = 0, step = 1; step != 0; at += step) {
    const auto definition = load<Elf64_Verdef>(table, at);
    if (definition.vd_version != 1 || definitions.size() == k_most_versions) {
      fail_corrupt("its version definitions are damaged");
    }
    definitions.push_back(load<Elf64_Verdaux>(table, at + definition.vd_aux).vda_name);
    if ((definition.vd_flags & VER_FLG_BASE) == 0) {
      version_names[definition.vd_ndx] = definitions.back();
    }
    end = std::max(end, at + definition.vd_aux + definition.vd_cnt * sizeof(Elf64_Verdaux));
    step = definition.vd_next;
  }
  return end;
}

uint64_t DynamicTables::value_of(int64_t tag) const {
  const auto entry = std::ranges::find(dynamic.rbegin(), dynamic.rend(), tag, &Elf64_Dyn::d_tag);
  return entry == dynamic.rend() ? 0 : entry->d_un.d_val;
}

std::string_view DynamicTables::text(uint64_t offset) const {
  return c_string_at(strings.substr(0, offset + k_most_name_bytes), offset);
}

std::string_view DynamicTables::version_of(size_t index) const {
  const auto name = version_names.find(version_index(index) & ~k_hidden);
  return name == version_names.end() ? "" : text(name->second);
}

std::vector<DynamicTables::Undefined> DynamicTables::undefined() const {
  // A GNU hash table with entries covers the defined symbols, and they come last.
  const size_t hashed_from = gnu_table.empty() ? 0 : load<GnuHashHeader>(gnu_table, 0).first_hashed;
  const size_t end = hashed_from > 1 && hashed_from < symbol_count() ? hashed_from : symbol_count();
  constexpr size_t k_names_ahead = 16;
  std::vector<Undefined> all;
  all.reserve(std::min<size_t>(end, k_usual_most_imports));
  size_t bytes = 0;
  for (size_t index = 1; index < end; ++index) {
    const auto entry = symbol(index);
    if (entry.st_shndx != SHN_UNDEF || entry.st_name == 0) {
      continue;
    }
    prefetch(strings, symbol(std::min(index + k_names_ahead, end - 1)).st_name, 2 * k_cache_line);
    all.push_back(
        {index, text(entry.st_name), version_of(index), ELF64_ST_BIND(entry.st_info) == STB_WEAK});
    bytes += all.back().name.size() + all.back().version.size() + 200;
    if (bytes > 64 * k_mib) {
      fail_corrupt("it has more undefined symbols than the limit");
    }
  }
  return all;
}

/// An unversioned reference takes the default version, or the library's oldest.
bool DynamicTables::is_default_version(size_t index) const {
  return (version_index(index) & k_hidden) == 0 || (version_index(index) & ~k_hidden) == 2;
}

bool DynamicTables::satisfies(size_t index, const SymbolQuery& query) const {
  const auto entry = symbol(index);
  const auto name = slice(strings, entry.st_name,
                          std::min(query.name.size() + 1, strings.size() - entry.st_name));
  if (!is_export(entry) || name.size() <= query.name.size() || name.back() != '\0' ||
      !name.starts_with(query.name)) {
    return false;
  }
  const auto version = version_of(index);
  return version.empty() ||
         (query.version.empty() ? is_default_version(index) : version == query.version);
}

uint64_t DynamicTables::start_of_chain(uint32_t hash) const {
  const auto header = load<GnuHashHeader>(gnu_table, 0);
  const auto bloom = load<uint64_t>(
      gnu_table, sizeof header + uint64_t{8} * ((hash / 64) & (header.bloom_words - 1)));
  if ((bloom >> (hash % 64) & bloom >> ((hash >> header.bloom_shift) % 64) & 1U) == 0) {
    return 0;
  }
  return load<uint32_t>(gnu_table, header.buckets_at() + uint64_t{4} * (hash % header.buckets));
}

uint64_t DynamicTables::first_with_hash(uint64_t index, uint32_t hash) const {
  const auto header = load<GnuHashHeader>(gnu_table, 0);
  for (; index >= std::max(header.first_hashed, 1U) &&
         within(header.chain_at(index), 4, gnu_table.size());
       ++index) {
    const auto link = load<uint32_t>(gnu_table, header.chain_at(index));
    if ((link ^ hash) >> 1U == 0) {
      return index;
    }
    if ((link & 1U) != 0) {
      break;
    }
  }
  return 0;
}

/// A look-up is four reads, each of which waits for the one before, and most miss the processor's
/// cache. Taking one step for a whole batch lets those waits overlap.
void DynamicTables::strike_defined(std::vector<SymbolQuery>& queries) const {
  constexpr size_t k_batch = 32;
  std::vector<size_t> rest;
  for (size_t first = 0; first < queries.size(); first += k_batch) {
    const auto batch = std::span(queries).subspan(first, std::min(k_batch, queries.size() - first));
    std::array<uint64_t, k_batch> indexes{};
    for (size_t i = 0; i < batch.size() && !gnu_table.empty(); ++i) {
      indexes.at(i) = start_of_chain(batch[i].gnu_hash);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (auto& index = indexes.at(i); index != 0) {
        index = first_with_hash(index, batch[i].gnu_hash);
        prefetch(symbols, index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
        prefetch(version_indexes, index * 2, 2);
        prefetch(batch[i].name, 0, batch[i].name.size());
      }
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      if (indexes.at(i) != 0) {
        prefetch(strings, symbol(indexes.at(i)).st_name, batch[i].name.size());
      }
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      const bool is_found = indexes.at(i) != 0 && satisfies(indexes.at(i), batch[i]);
      // Another symbol may have the same hash, or the same name with another version.
      if (!is_found && ((indexes.at(i) == 0 && !gnu_table.empty()) || !defines(batch[i]))) {
        rest.push_back(first + i);
      }
    }
  }
  for (size_t i = 0; i < rest.size(); ++i) {
    queries[i] = queries[rest[i]];
  }
  queries.erase(queries.begin() + static_cast<long>(rest.size()), queries.end());
}

bool DynamicTables::defines(const SymbolQuery& query) const {
  if (!gnu_table.empty()) {
    const auto header = load<GnuHashHeader>(gnu_table, 0);
    for (uint64_t index = start_of_chain(query.gnu_hash);
         (index = first_with_hash(index, query.gnu_hash)) != 0; ++index) {
      if (satisfies(index, query)) {
        return true;
      }
      if ((load<uint32_t>(gnu_table, header.chain_at(index)) & 1U) != 0) {
        break;
      }
    }
  } else if (!sysv_table.empty()) {
    const uint64_t buckets = load<uint32_t>(sysv_table, 0);
    uint64_t index = load<uint32_t>(sysv_table, 4 * (2 + sysv_hash(query.name) % buckets));
    for (size_t steps = 0; index != 0 && index < symbol_count() && steps < symbol_count();
         ++steps) {
      if (satisfies(index, query)) {
        return true;
      }
      index = load<uint32_t>(sysv_table, 4 * (2 + buckets + index));
    }
  }
  return false;
}

void DynamicTables::each_export(const std::function<void(size_t, std::string_view)>& visit) const {
  size_t bytes = 0;
  for (size_t index = 1; index < symbol_count(); ++index) {
    const auto entry = symbol(index);
    if (!is_export(entry)) {
      continue;
    }
    const auto name = text(entry.st_name);
    bytes += name.size();
    if (bytes > 2 * k_most_string_bytes) {
      fail_corrupt("its symbol tables are larger than the limit");
    }
    visit(index, name);
  }
}

ExportSet DynamicTables::export_set() const {
  ExportSet set;
  each_export([&](size_t index, std::string_view name) {
    set.add(name, version_of(index), is_default_version(index));
  });
  set.seal();
  return set;
}

void DynamicTables::fill_offers(Linkage& linkage) const {
  const uint64_t flags = value_of(DT_FLAGS_1);
  linkage.no_default_folders = (flags & DF_1_NODEFLIB) != 0;
  linkage.no_dlopen = (flags & DF_1_NOOPEN) != 0;
  linkage.program = linkage.program || (flags & k_flag_pie) != 0;
  for (const auto& entry : dynamic) {
    if (entry.d_tag == DT_FILTER) {
      linkage.filters.emplace_back(text(entry.d_un.d_val).substr(0, 4096));
    } else if (entry.d_tag == DT_AUXILIARY) {
      linkage.auxiliaries.emplace_back(text(entry.d_un.d_val).substr(0, 4096));
    }
  }
  for (const uint32_t definition : definitions) {
    linkage.defined_versions.emplace_back(text(definition).substr(0, 4096));
  }
}

void DynamicTables::fill_needs(Linkage& linkage) const {
  const auto name = [&](uint64_t offset) { return std::string(text(offset).substr(0, 4096)); };
  const auto folders = [&](uint64_t offset) {
    const auto parts = split(text(offset), ':');
    return text(offset).empty() ? Strings() : Strings(parts.begin(), parts.end());
  };
  for (const auto& entry : dynamic) {
    const uint64_t value = entry.d_un.d_val;
    if (entry.d_tag == DT_NEEDED) {
      linkage.needed.push_back(name(value));
    } else if (entry.d_tag == DT_SONAME) {
      linkage.soname = name(value);
    } else if (entry.d_tag == DT_RPATH) {
      linkage.rpath = folders(value);
    } else if (entry.d_tag == DT_RUNPATH) {
      linkage.runpath = folders(value);
    }
  }
  for (const auto& need : needs) {
    linkage.versions.push_back({name(need.library), name(need.name), need.weak});
  }
}

}  // namespace whlfit
