#pragma once

#include "whlfit/gather/binary/dynamic_tables.hpp"
#include "whlfit/io/file.hpp"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// An installed library. Nothing is parsed ahead: its own hash table answers each look-up.
class MappedLibrary : public Library {
 public:
  /// Null where there is no such file. One that is not a sound ELF library gets the machine
  /// k_damaged, since the loader stops at it where it would pass over one for another processor.
  static std::shared_ptr<MappedLibrary> open(const std::string& path);
  static constexpr std::string_view k_damaged = "damaged";

  explicit MappedLibrary(std::unique_ptr<MappedFile> file);

  std::optional<bool> exports(const SymbolQuery& query) const override;
  const std::vector<Import>& imports() const override;
  Strings exports_starting_with(std::string_view prefix) const override;
  std::optional<ExportSet> export_set() const override { return m_tables.export_set(); }

 private:
  std::unique_ptr<MappedFile> m_file;
  DynamicTables m_tables;
};

}  // namespace whlfit
