// An installed library, mapped into memory as the loader would map it.
//
// A run opens hundreds, some of a gigabyte, so only the pages that a question needs are touched.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/dynamic_tables.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// An installed library. Nothing is parsed ahead: its own hash table answers each look-up.
class MappedLibrary : public Library {
 public:
  /// Null where there is no such file. One that is not a sound ELF library is marked `damaged`,
  /// since the loader stops at it where it would pass over one for another processor.
  static std::shared_ptr<MappedLibrary> open(const std::string& path);

  /// `keeper` keeps the bytes of `file`, each chunk of which must last and hold a whole table.
  /// Where `file` has only some parts, `constants` stands in for its strings.
  MappedLibrary(ByteSource& file, std::shared_ptr<const void> keeper,
                std::optional<std::string_view> constants = std::nullopt);

  std::optional<bool> exports(const SymbolQuery& query) const override;
  const std::vector<Import>& imports() const override;
  WantedSymbols wanted_symbols(const std::vector<const Library*>& scope) const override;
  void strike_exports(std::vector<SymbolQuery>& queries) const override;
  Strings exports_starting_with(std::string_view prefix) const override;
  std::optional<ExportSet> export_set() const override { return m_tables.export_set(); }

  /// Looks its imports up in `needed`, which must last as long as it does, and remembers what is
  /// left. Does not throw.
  void look_up_ahead(const std::vector<const Library*>& needed) const;

  std::string_view constants() const override;

 private:
  void each_import(const ImportVisitor& visit) const override;

  std::shared_ptr<const void> m_keeper;
  std::string_view m_whole;
  std::optional<std::string_view> m_constants;
  DynamicTables m_tables;
  mutable std::mutex m_reading_imports;
  mutable std::optional<WantedSymbols> m_looked_up;
};

}  // namespace whlfit
