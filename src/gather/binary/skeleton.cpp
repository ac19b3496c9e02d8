#include "whlfit/gather/binary/skeleton.hpp"

#include "whlfit/gather/binary/lief_use.hpp"
#include "whlfit/gather/binary/symbol_tables.hpp"
#include "whlfit/gather/binary/thin_strings.hpp"

#include <LIEF/BinaryStream/VectorStream.hpp>
#include <LIEF/ELF.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_most_decoded_export_bytes = 128 * k_mib;
constexpr uint64_t k_most_strings_held = 12 * k_mib;
constexpr std::array k_entries_with_names{DT_NEEDED,  DT_SONAME, DT_RPATH,
                                          DT_RUNPATH, DT_FILTER, DT_AUXILIARY};

/// Most linkers put the undefined symbols first. In a program, or with only the older kind of hash
/// table, they may stand anywhere.
size_t end_of_undefined(const SymbolTables& tables) {
  size_t end = tables.count();
  while (end > 1 && tables.symbol(end - 1).st_shndx != SHN_UNDEF) {
    --end;
  }
  return end;
}

bool has_huge_strings(const TablePlaces& places) {
  return places.strings.size > k_most_strings_held;
}

class Skeleton {
 public:
  /// Huge strings come last, and are left for copy_strings.
  Skeleton(const ElfLayout& layout, const TablePlaces& places, ByteSource& source) {
    std::vector<std::pair<Extent, int64_t>> ranges{{places.symbols, DT_SYMTAB},
                                                   {places.strings, DT_STRTAB},
                                                   {places.version_indexes, DT_VERSYM},
                                                   {places.version_definitions, DT_VERDEF},
                                                   {places.version_needs, DT_VERNEED}};
    // In the file's order, since going back in a deflated one is slow.
    const auto is_left = [&](int64_t tag) { return tag == DT_STRTAB && has_huge_strings(places); };
    std::ranges::sort(ranges, {}, [&](const auto& range) {
      return std::pair{is_left(range.second), range.first.offset};
    });
    const uint64_t entry_bytes = (places.entries.size() + 1) * sizeof(Elf64_Dyn);
    uint64_t total = sizeof(Headers) + entry_bytes;
    for (const auto& [range, tag] : ranges) {
      total += std::min(range.size, source.size());
    }
    m_bytes.reserve(total);

    m_bytes.resize(sizeof(Headers) + entry_bytes);
    std::memcpy(&m_bytes[sizeof(Headers)], places.entries.data(), entry_bytes - sizeof(Elf64_Dyn));
    Headers headers{};
    const uint64_t address = layout.segment(PT_DYNAMIC)->p_vaddr;
    headers.segments[0] = segment(PT_DYNAMIC, address, {sizeof(Headers), entry_bytes});
    headers.segments[1] = segment(PT_LOAD, address, {sizeof(Headers), entry_bytes});
    uint16_t segments = 2;
    for (const auto& [range, tag] : ranges) {
      const Extent copy = m_copies[tag] = {m_bytes.size(), range.size};
      if (range.size > 0) {
        source.read_onto(m_bytes, range.offset, is_left(tag) ? 0 : range.size);
        headers.segments.at(segments++) = segment(PT_LOAD, places.value_of(tag), copy);
      }
    }
    m_decoded_symbols = end_of_undefined({table(DT_SYMTAB)});
    // LIEF takes the number of symbols from this.
    headers.sections[1] = {.sh_type = SHT_DYNSYM,
                           .sh_offset = m_copies[DT_SYMTAB].offset,
                           .sh_size = m_decoded_symbols * sizeof(Elf64_Sym),
                           .sh_entsize = sizeof(Elf64_Sym)};
    headers.file = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(Headers, segments),
        .e_shoff = offsetof(Headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = segments,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 2};
    std::memcpy(m_bytes.data(), &headers, sizeof headers);
  }

  /// Returns the hashes of the exports' names, since only those at `kept` stay.
  std::vector<uint64_t> copy_strings(ByteSource& source, Extent strings,
                                     std::vector<uint64_t> kept) {
    return copy_thinly(source, strings, table(DT_SYMTAB), std::move(kept), m_bytes);
  }

  size_t decoded_symbols() const { return m_decoded_symbols; }

  /// Lasts as long as the skeleton.
  std::string_view table(int64_t tag) const {
    const auto [offset, size] = m_copies.at(tag);
    if (!m_parsed) {
      return {reinterpret_cast<const char*>(m_bytes.data()) + offset, size};
    }
    for (const auto& part : m_parsed->segments()) {
      if (part.file_offset() == offset && part.content().size() == size) {
        return {reinterpret_cast<const char*>(part.content().data()), size};
      }
    }
    return {};
  }

  /// LIEF takes the bytes over, so any earlier view of a table ends here.
  const LIEF::ELF::Binary& parse() {
    const auto lock = lock_lief();
    LIEF::ELF::ParserConfig config;
    config.parse_relocations = config.parse_symtab_symbols = config.parse_notes =
        config.parse_overlay = false;
    config.count_mtd = LIEF::ELF::ParserConfig::DYNSYM_COUNT::SECTION;
    m_parsed =
        LIEF::ELF::Parser::parse(std::make_unique<LIEF::VectorStream>(std::move(m_bytes)), config);
    if (!m_parsed) {
      fail_corrupt("its dynamic tables cannot be decoded");
    }
    return *m_parsed;
  }

 private:
  struct Headers {
    Elf64_Ehdr file;
    std::array<Elf64_Phdr, 7> segments;
    std::array<Elf64_Shdr, 2> sections;
  };

  static Elf64_Phdr segment(uint32_t type, uint64_t address, Extent copy) {
    return {type, PF_R, copy.offset, address, address, copy.size, copy.size, 1};
  }

  std::vector<uint8_t> m_bytes;
  std::map<int64_t, Extent> m_copies;
  size_t m_decoded_symbols = 0;
  std::unique_ptr<LIEF::ELF::Binary> m_parsed;
};

/// How many things LIEF must find. It has no limits of its own, follows any offset, and stops
/// quietly at what it dislikes, so the tables are measured before it gets them.
class Census {
 public:
  Census(const Skeleton& skeleton, const TablePlaces& places) {
    for (const auto& entry : places.entries) {
      if (has(k_entries_with_names, entry.d_tag)) {
        m_names.push_back(entry.d_un.d_val);
      }
    }
    const SymbolTables tables{skeleton.table(DT_SYMTAB)};
    for (size_t index = 0; index < skeleton.decoded_symbols(); ++index) {
      const auto symbol = tables.symbol(index);
      (symbol.st_shndx == SHN_UNDEF ? m_names : m_export_names).push_back(symbol.st_name);
    }
    count_needs(skeleton.table(DT_VERNEED));
    count_definitions(skeleton.table(DT_VERDEF));
  }

  /// The offsets of the names that are of use once LIEF has read them.
  const std::vector<uint64_t>& names() const { return m_names; }

  void measure_names(std::string_view strings) const {
    const SymbolTables tables{.strings = strings};
    const auto require_within = [&](const auto& names, uint64_t each, uint64_t limit) {
      uint64_t bytes = 0;
      for (const uint64_t offset : names) {
        bytes += tables.text(offset).size() + each;
        if (bytes > limit) {
          fail_corrupt("its symbol tables are larger than the limit");
        }
      }
    };
    require_within(m_names, k_bytes_per_import, k_most_import_bytes);
    require_within(m_export_names, 0, k_most_decoded_export_bytes);
  }

  size_t needs = 0;
  size_t definitions = 0;

 private:
  void count_version(uint64_t name) {
    m_names.push_back(name);
    if (++m_versions > 2 * k_most_versions) {
      fail_corrupt("its versions do not end");
    }
  }

  void count_needs(std::string_view table) {
    for (size_t at = 0, step = table.size(); step != 0; at += step) {
      const auto library = load<Elf64_Verneed>(table, at);
      m_names.push_back(library.vn_file);
      const size_t before = needs;
      for (size_t next = at + library.vn_aux, gap = 1; gap != 0; next += gap, ++needs) {
        const auto version = load<Elf64_Vernaux>(table, next);
        count_version(version.vna_name);
        gap = version.vna_next;
      }
      if (library.vn_version != 1 || needs - before != library.vn_cnt) {
        fail_corrupt("its version needs are damaged");
      }
      step = library.vn_next;
    }
  }

  void count_definitions(std::string_view table) {
    for (size_t at = 0, step = table.size(); step != 0; at += step, ++definitions) {
      const auto definition = load<Elf64_Verdef>(table, at);
      if (definition.vd_version != 1) {
        fail_corrupt("its version definitions are damaged");
      }
      for (size_t next = at + definition.vd_aux, gap = 1; gap != 0; next += gap) {
        const auto name = load<Elf64_Verdaux>(table, next);
        count_version(name.vda_name);
        gap = name.vda_next;
      }
      step = definition.vd_next;
    }
  }

  std::vector<uint64_t> m_names;
  std::vector<uint64_t> m_export_names;
  size_t m_versions = 0;
};

void add_dynamic_entries(const LIEF::ELF::Binary& binary, Linkage& linkage) {
  using namespace LIEF::ELF;
  for (const auto& entry : binary.dynamic_entries()) {
    if (const auto* needed = entry.cast<DynamicEntryLibrary>()) {
      linkage.needed.push_back(needed->name());
    } else if (const auto* soname = entry.cast<DynamicSharedObject>()) {
      linkage.soname = soname->name();
    } else if (const auto* rpath = entry.cast<DynamicEntryRpath>()) {
      linkage.rpath = rpath->paths();
    } else if (const auto* runpath = entry.cast<DynamicEntryRunPath>()) {
      linkage.runpath = runpath->paths();
    } else if (entry.tag() == DynamicEntry::TAG::FLAGS_1) {
      add_flags(entry.value(), linkage);
    }
  }
}

/// LIEF does not know these two kinds of entry.
void add_filters(const TablePlaces& places, const SymbolTables& tables, Linkage& linkage) {
  for (const auto& [tag, value] : places.entries) {
    if (tag == DT_FILTER || tag == DT_AUXILIARY) {
      (tag == DT_FILTER ? linkage.filters : linkage.auxiliaries)
          .emplace_back(tables.text(value.d_val));
    }
  }
}

/// Returns the versions' names by the index that symbols have.
std::map<uint16_t, std::string_view> add_versions(const LIEF::ELF::Binary& binary,
                                                  Linkage& linkage) {
  std::map<uint16_t, std::string_view> names;
  for (const auto& definition : binary.symbols_version_definition()) {
    // Any further names are those of its parents.
    if (const auto own = definition.symbols_aux(); !own.empty()) {
      linkage.defined_versions.push_back(own[0].name());
      if ((definition.flags() & VER_FLG_BASE) == 0) {
        names[definition.ndx()] = own[0].name();
      }
    }
  }
  for (const auto& library : binary.symbols_version_requirement()) {
    for (const auto& version : library.auxiliary_symbols()) {
      linkage.versions.push_back(
          {library.name(), version.name(), (version.flags() & VER_FLG_WEAK) != 0});
      names[version.other() & ~k_hidden_version] = version.name();
    }
  }
  return names;
}

std::vector<Import> imports_of(const LIEF::ELF::Binary& binary, const SymbolTables& tables) {
  std::vector<Import> imports;
  size_t index = 0;
  for (const auto& symbol : binary.dynamic_symbols()) {
    if (symbol.shndx() == SHN_UNDEF && !symbol.name().empty()) {
      imports.push_back({symbol.name(), std::string(tables.version_of(index)),
                         symbol.binding() == LIEF::ELF::Symbol::BINDING::WEAK});
    }
    ++index;
  }
  return imports;
}

}  // namespace

std::shared_ptr<Library> decode_library(const ElfLayout& layout, const TablePlaces& places,
                                        ByteSource& source, Linkage from_headers) {
  Linkage linkage = std::move(from_headers);
  if (places.entries.empty()) {
    return std::make_shared<RecordedLibrary>(std::move(linkage), std::vector<Import>(),
                                             ExportSet());
  }
  Skeleton skeleton(layout, places, source);
  const Census census(skeleton, places);
  const auto name_hashes = has_huge_strings(places)
                               ? skeleton.copy_strings(source, places.strings, census.names())
                               : std::vector<uint64_t>();
  census.measure_names(skeleton.table(DT_STRTAB));
  const auto& binary = skeleton.parse();
  const SymbolTables tables{skeleton.table(DT_SYMTAB), skeleton.table(DT_STRTAB),
                            skeleton.table(DT_VERSYM), add_versions(binary, linkage)};
  // A symbol or a version that was lost could hide a failure.
  if (binary.dynamic_symbols().size() != skeleton.decoded_symbols() ||
      tables.symbols.size() != places.symbols.size || linkage.versions.size() != census.needs ||
      linkage.defined_versions.size() != census.definitions) {
    fail_corrupt("its dynamic tables cannot be decoded whole");
  }
  add_dynamic_entries(binary, linkage);
  add_filters(places, tables, linkage);
  return std::make_shared<RecordedLibrary>(std::move(linkage), imports_of(binary, tables),
                                           tables.export_set(name_hashes));
}

}  // namespace whlfit
