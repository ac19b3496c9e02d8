#include "whlfit/gather/binary/skeleton.hpp"

#include <LIEF/ELF.hpp>
#include <LIEF/logging.hpp>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

class SkeletonBuilder {
 public:
  explicit SkeletonBuilder(const DynamicTables& tables) : m_tables(tables) {}

  std::string build(Elf64_Ehdr header) {
    for (const auto& entry : m_tables.dynamic) {
      if (has(std::array{DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH}, entry.d_tag)) {
        set(entry.d_tag, name(entry.d_un.d_val));
      }
    }
    add_symbols();
    add_version_needs();
    set(DT_STRSZ, m_strings.size());
    add_table(DT_STRTAB, m_strings);
    set(DT_NULL, 0);
    m_body.resize(align_up(m_body.size(), 8));

    const uint64_t dynamic_at = k_body_at + m_body.size();
    const uint64_t size = dynamic_at + m_dynamic.size();
    header.e_type = ET_DYN;
    header.e_ident[EI_OSABI] = ELFOSABI_SYSV;
    header.e_phoff = header.e_ehsize = sizeof header;
    header.e_phnum = 2;
    header.e_entry = header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    std::string file;
    append_raw(file, header);
    append_raw(file, Elf64_Phdr{PT_LOAD, PF_R, 0, 0, 0, size, size, 8});
    append_raw(file, Elf64_Phdr{PT_DYNAMIC, PF_R, dynamic_at, dynamic_at, dynamic_at,
                                m_dynamic.size(), m_dynamic.size(), 8});
    return file + m_body + m_dynamic;
  }

 private:
  static constexpr uint64_t k_body_at = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr);

  uint32_t name(uint64_t offset) {
    const auto copied = static_cast<uint32_t>(m_strings.size());
    m_strings.append(m_tables.text(offset)) += '\0';
    if (m_strings.size() > 64 * k_mib) {
      fail_corrupt("its names are longer than the limit");
    }
    return copied;
  }

  void set(int64_t tag, uint64_t value) { append_raw(m_dynamic, Elf64_Dyn{tag, {value}}); }

  void add_table(int64_t tag, std::string_view bytes) {
    m_body.resize(align_up(m_body.size(), 8));
    set(tag, k_body_at + m_body.size());
    m_body += bytes;
  }

  void add_symbols() {
    std::string symbols(sizeof(Elf64_Sym), '\0');
    std::string versions(2, '\0');
    const auto undefined = m_tables.undefined();
    for (const auto& one : undefined) {
      const size_t index = one.index;
      const auto symbol = m_tables.symbol(index);
      append_raw(symbols, Elf64_Sym{name(symbol.st_name), symbol.st_info});
      append_raw(versions, static_cast<uint16_t>(m_tables.version_index(index) & 0x7FFFU));
    }
    // LIEF takes the number of symbols from this hash table, which has one empty bucket.
    std::string hash;
    append_raw(hash, std::array{1U, static_cast<uint32_t>(undefined.size() + 1)});
    hash.resize(4 * (undefined.size() + 4));
    add_table(DT_HASH, hash);
    add_table(DT_SYMTAB, symbols);
    set(DT_SYMENT, sizeof(Elf64_Sym));
    add_table(DT_VERSYM, versions);
  }

  /// The chains keep their shape, which DynamicTables has walked, and only the names move.
  void add_version_needs() {
    std::string table(m_tables.version_needs);
    const auto rename = [&](size_t at) {
      const uint32_t moved = name(load<uint32_t>(m_tables.version_needs, at));
      std::memcpy(&table[at], &moved, sizeof moved);
    };
    uint64_t count = 0;
    for (size_t at = 0, step = table.size(); step != 0; at += step, ++count) {
      const auto need = load<Elf64_Verneed>(m_tables.version_needs, at);
      rename(at + offsetof(Elf64_Verneed, vn_file));
      for (size_t aux = at + need.vn_aux, left = need.vn_cnt; left > 0; --left) {
        rename(aux + offsetof(Elf64_Vernaux, vna_name));
        aux += load<Elf64_Vernaux>(m_tables.version_needs, aux).vna_next;
      }
      step = need.vn_next;
    }
    if (count == 0) {
      return;
    }
    add_table(DT_VERNEED, table);
    set(DT_VERNEEDNUM, count);
  }

  const DynamicTables& m_tables;
  std::string m_strings{'\0'};
  std::string m_body;
  std::string m_dynamic;
};

std::unique_ptr<LIEF::ELF::Binary> parse(const std::string& skeleton) {
  static std::mutex mutex;  // LIEF does not promise that parsers can run side by side.
  const std::scoped_lock lock(mutex);
  LIEF::logging::disable();
  LIEF::ELF::ParserConfig config;
  config.parse_relocations = config.parse_symtab_symbols = config.parse_notes =
      config.parse_overlay = false;
  config.count_mtd = LIEF::ELF::ParserConfig::DYNSYM_COUNT::HASH;
  auto binary =
      LIEF::ELF::Parser::parse(std::vector<uint8_t>(skeleton.begin(), skeleton.end()), config);
  if (!binary) {
    fail_corrupt("its dynamic tables cannot be decoded");
  }
  return binary;
}

void read_dynamic_entries(const LIEF::ELF::Binary& binary, Linkage& linkage) {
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
    }
  }
  for (const auto& library : binary.symbols_version_requirement()) {
    for (const auto& version : library.auxiliary_symbols()) {
      linkage.versions.push_back(
          {library.name(), version.name(), (version.flags() & VER_FLG_WEAK) != 0});
    }
  }
}

}  // namespace

LibraryPtr decode_library(const Elf64_Ehdr& header, const DynamicTables& tables,
                          Linkage from_headers) {
  if (tables.symbols.empty()) {
    return std::make_shared<RecordedLibrary>(std::move(from_headers), std::vector<Import>(),
                                             ExportSet());
  }
  const auto binary = parse(SkeletonBuilder(tables).build(header));
  Linkage linkage = std::move(from_headers);
  tables.fill_offers(linkage);
  read_dynamic_entries(*binary, linkage);

  std::vector<Import> imports;
  for (const auto& symbol : binary->dynamic_symbols()) {
    if (symbol.name().empty()) {
      continue;
    }
    const auto* version = symbol.symbol_version();
    const auto* named = version != nullptr ? version->symbol_version_auxiliary() : nullptr;
    imports.push_back({symbol.name(), named != nullptr ? named->name() : "",
                       symbol.binding() == LIEF::ELF::Symbol::BINDING::WEAK});
  }
  // LIEF stops quietly at what it dislikes, and a symbol that is lost could hide a failure.
  if (imports.size() != tables.undefined().size() ||
      linkage.versions.size() != tables.needs.size()) {
    fail_corrupt("its dynamic tables cannot be decoded whole");
  }
  return std::make_shared<RecordedLibrary>(std::move(linkage), std::move(imports),
                                           tables.export_set());
}

}  // namespace whlfit
