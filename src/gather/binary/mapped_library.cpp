#include "whlfit/gather/binary/mapped_library.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

std::shared_ptr<MappedLibrary> MappedLibrary::open(const std::string& path) {
  auto file = MappedFile::open(path);
  return file ? std::make_shared<MappedLibrary>(std::move(file)) : nullptr;
}

MappedLibrary::MappedLibrary(std::unique_ptr<MappedFile> file) : m_file(std::move(file)) {
  try {
    MemorySource source(m_file->bytes());
    const ElfLayout layout(source);
    linkage = layout.linkage(source);
    m_tables = DynamicTables::locate(layout, [&](uint64_t offset, uint64_t size) {
      return slice(m_file->bytes(), offset, size);
    });
    m_tables.fill_offers(linkage);
    m_tables.fill_needs(linkage);
  } catch (const Error&) {
    m_tables = {};
    linkage = {.machine = std::string(k_damaged)};
  }
}

std::optional<bool> MappedLibrary::exports(const SymbolQuery& query) const {
  try {
    return m_tables.defines(query);
  } catch (const Error&) {
    return std::nullopt;
  }
}

const std::vector<Import>& MappedLibrary::imports() const {
  if (m_imports.empty()) {
    for (const size_t index : m_tables.undefined()) {
      const auto symbol = m_tables.symbol(index);
      m_imports.push_back({std::string(m_tables.text(symbol.st_name)),
                           std::string(m_tables.version_of(index)),
                           ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    }
  }
  return m_imports;
}

Strings MappedLibrary::exports_starting_with(std::string_view prefix) const {
  Strings names;
  m_tables.each_export([&](size_t /*index*/, std::string_view name) {
    if (name.starts_with(prefix)) {
      names.emplace_back(name);
    }
  });
  return names;
}

}  // namespace whlfit
