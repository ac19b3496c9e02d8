#include "whlfit/gather/binary/mapped_library.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/static_tls.hpp"

#include <algorithm>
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
    const auto places = TablePlaces::find(layout, [&](uint64_t offset, uint64_t size) {
      return slice(m_file->bytes(), offset, size);
    });
    m_tables = DynamicTables(m_file->bytes(), places);
    m_tables.fill(linkage, places);
    linkage.static_tls = static_tls(layout, places, source);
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
    std::vector<Import> all;
    for (const auto& symbol : m_tables.undefined()) {
      all.push_back({std::string(symbol.name), std::string(symbol.version), symbol.weak});
    }
    m_imports = std::move(all);
  }
  return m_imports;
}

WantedSymbols MappedLibrary::wanted_symbols(const std::vector<const Library*>& scope) const {
  const auto is_in_scope = [&](const Library* library) { return has(scope, library); };
  if (const std::scoped_lock lock(m_reading_imports);
      m_looked_up && std::ranges::all_of(m_looked_up->providers, is_in_scope)) {
    return *m_looked_up;
  }
  return {strong_imports()};
}

void MappedLibrary::each_import(const ImportVisitor& visit) const {
  for (const auto& symbol : m_tables.undefined()) {
    visit(symbol.name, symbol.version, symbol.weak);
  }
}

void MappedLibrary::strike_exports(std::vector<SymbolQuery>& queries) const {
  try {
    m_tables.strike_defined(queries);
  } catch (const Error&) {
    Library::strike_exports(queries);
  }
}

void MappedLibrary::look_up_ahead(const std::vector<const Library*>& needed) const {
  MappedFile::bring_in(m_tables.gnu_table);
  MappedFile::bring_in(m_tables.symbols);
  try {
    auto wanted = wanted_symbols({});
    for (const auto* library : needed) {
      wanted.look_in(*library);
    }
    const std::scoped_lock lock(m_reading_imports);
    m_looked_up = std::move(wanted);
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
