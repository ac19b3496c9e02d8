// A library's dynamic entries, symbols, hash tables and version tables.
//
// All three readers end here: that of a whole wheel member, of its head, and of an installed file.
// Every offset in the tables comes from the file, so any function may throw a corrupt Error.

#pragma once

#include "whlfit/gather/binary/elf_layout.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

namespace whlfit {

/// DF_1_PIE, which old <elf.h> files lack.
constexpr uint64_t k_flag_pie = 0x08000000;

/// The tables that the dynamic loader reads, as views of a mapped file or of copies.
class DynamicTables {
 public:
  /// Gives bytes of the file, which must last as long as the tables.
  using Fetch = std::function<std::string_view(uint64_t offset, uint64_t size)>;

  /// Follows the dynamic segment's addresses, as the loader does.
  static DynamicTables locate(const ElfLayout& layout, const Fetch& fetch);

  /// Decodes the version tables, and returns how many bytes each one takes.
  size_t read_version_needs(std::string_view table);
  size_t read_version_definitions(std::string_view table);

  /// That of the last dynamic entry with this tag; 0 where there is none.
  uint64_t value_of(int64_t tag) const;
  size_t symbol_count() const { return symbols.size() / sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const {
    return load<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
  }
  std::string_view text(uint64_t offset) const;
  uint16_t version_index(size_t index) const {
    return version_indexes.empty() ? 1 : load<uint16_t>(version_indexes, index * 2);
  }
  /// Empty for a symbol with no version.
  std::string_view version_of(size_t index) const;

  struct Undefined {
    size_t index;
    std::string_view name;
    std::string_view version;
    bool weak;
  };
  std::vector<Undefined> undefined() const;
  bool defines(const SymbolQuery& query) const;
  /// Takes out those that it defines, which is faster than asking for each. Where it throws, it
  /// takes out none.
  void strike_defined(std::vector<SymbolQuery>& queries) const;
  /// Calls `visit` with the index and name of each exported symbol.
  void each_export(const std::function<void(size_t, std::string_view)>& visit) const;
  ExportSet export_set() const;
  /// Adds its flags, the versions that it defines, and the libraries behind its exports.
  void fill_offers(Linkage& linkage) const;
  /// Adds its soname, and the libraries, search paths and versions that it needs.
  void fill_needs(Linkage& linkage) const;

  struct Need {
    uint32_t library;  ///< Offsets into the strings.
    uint32_t name;
    uint32_t hash;
    bool weak;
  };

  std::vector<Elf64_Dyn> dynamic;
  std::string_view symbols;
  std::string_view strings;
  std::string_view gnu_table;
  std::string_view sysv_table;
  std::string_view version_indexes;
  std::string_view version_needs;
  std::vector<Need> needs;
  std::vector<uint32_t> definitions;           ///< The first is the library's own name.
  std::map<uint16_t, uint32_t> version_names;  ///< From index to string offset.

 private:
  /// Both follow the GNU hash table, and give 0 where there is no such symbol.
  uint64_t start_of_chain(uint32_t hash) const;
  uint64_t first_with_hash(uint64_t index, uint32_t hash) const;
  bool satisfies(size_t index, const SymbolQuery& query) const;
  bool is_default_version(size_t index) const;
};

/// The entries of the dynamic segment, up to DT_NULL. None where there is no such segment.
std::vector<Elf64_Dyn> read_dynamic_segment(const ElfLayout& layout,
                                            const DynamicTables::Fetch& fetch);

struct GnuHashShape {
  uint64_t size = 0;
  uint64_t first_hashed = 0;
  uint64_t symbol_count = 0;  ///< 0 for an empty table, which does not tell.
};

/// Measures a DT_GNU_HASH table that starts at `offset`.
GnuHashShape measure_gnu_hash(uint64_t offset, const DynamicTables::Fetch& fetch);
uint32_t sysv_hash(std::string_view name);

}  // namespace whlfit
