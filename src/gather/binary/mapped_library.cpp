#include "whlfit/gather/binary/mapped_library.hpp"

#include "whlfit/gather/binary/static_tls.hpp"

#include <cstdint>
#include <memory>
#include <mutex>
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
    if (may_need_static_tls(layout, m_tables)) {
      linkage.static_tls = static_tls(layout, m_tables, source);
    }
  } catch (const Error&) {
    m_tables = {};
    linkage = {.damaged = true};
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
  const std::scoped_lock lock(m_reading_imports);
  if (m_imports.empty()) {
    const auto indexes = m_tables.undefined();
    std::vector<Import> all;
    all.reserve(indexes.size());
    for (const size_t index : indexes) {
      const auto symbol = m_tables.symbol(index);
      all.push_back({std::string(m_tables.text(symbol.st_name)),
                     std::string(m_tables.version_of(index)),
                     ELF64_ST_BIND(symbol.st_info) == STB_WEAK});
    }
    m_imports = std::move(all);
  }
  return m_imports;
}

void MappedLibrary::read_ahead() const {
  for (const auto table : {m_tables.gnu_table, m_tables.symbols, m_tables.strings}) {
    MappedFile::bring_in(table);
  }
  try {
    imports();
  } catch (const Error&) {
    return;  // It comes up again when the library is judged.
  }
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
