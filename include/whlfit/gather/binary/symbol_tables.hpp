// A library's symbols with their names and versions, by index, and its exports as hashes.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/library.hpp"

#include <elf.h>

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string_view>

namespace whlfit {

/// In a symbol's version index: it is not the default one of its name.
constexpr uint16_t k_hidden_version = 0x8000;
constexpr size_t k_longest_name = 64 * k_kib;

/// Views of a library's tables. Every offset in them comes from the file, so any function may throw
/// a corrupt Error.
struct SymbolTables {
  std::string_view symbols;
  std::string_view strings;
  std::string_view version_indexes;
  std::map<uint16_t, std::string_view> version_names;  ///< By index.

  size_t count() const { return symbols.size() / sizeof(Elf64_Sym); }
  Elf64_Sym symbol(size_t index) const {
    return load<Elf64_Sym>(symbols, index * sizeof(Elf64_Sym));
  }
  std::string_view text(uint64_t offset) const;
  /// The same, for a pass over all exports. `bytes` counts their names, which may overlap.
  std::string_view export_name(uint64_t offset, uint64_t& bytes) const;
  uint16_t version_index(size_t index) const {
    return version_indexes.empty() ? 1 : load<uint16_t>(version_indexes, index * 2);
  }
  /// Empty for a symbol with no version.
  std::string_view version_of(size_t index) const;
  /// Whether a reference with no version binds to it.
  bool is_default_version(size_t index) const;

  /// Calls `visit` with the index and name of each exported symbol.
  void each_export(const std::function<void(std::string_view)>& visit) const;
  /// `name_hashes`, by index, stand in for names that were not kept.
  ExportSet export_set(std::span<const uint64_t> name_hashes = {}) const;
};

/// Whether other libraries can bind to it.
inline bool is_export(const Elf64_Sym& symbol) {
  const auto visibility = ELF64_ST_VISIBILITY(symbol.st_other);
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
         visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

}  // namespace whlfit
