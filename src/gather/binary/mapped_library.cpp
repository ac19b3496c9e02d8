#include "whlfit/gather/binary/mapped_library.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/constants.hpp"
#include "whlfit/gather/binary/static_tls.hpp"
#include "whlfit/io/file.hpp"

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
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  if (!file) {
    return nullptr;
  }
  MemorySource source(file->bytes());
  return std::make_shared<MappedLibrary>(source, file);
}

MappedLibrary::MappedLibrary(ByteSource& file, std::shared_ptr<const void> keeper,
                             std::optional<std::string_view> constants)
    : m_keeper(std::move(keeper)), m_constants(constants) {
  const auto view = [&](uint64_t offset, uint64_t size) {
    if (!within(offset, size, file.size())) {
      fail_outside();
    }
    return size == 0 ? std::string_view() : slice(file.chunk(offset, size), 0, size);
  };
  try {
    m_whole = view(0, constants ? 0 : file.size());
    const ElfLayout layout(file);
    linkage = layout.linkage(file);
    const auto places = TablePlaces::find(layout, view);
    m_tables = DynamicTables(view, places);
    m_tables.fill(linkage, places);
    linkage.static_tls = static_tls(layout, places, file);
  } catch (const Error&) {
    m_tables = {};
    linkage = {.damaged = true};
  }
}

std::string_view MappedLibrary::constants() const {
  if (m_constants) {
    return *m_constants;
  }
  MemorySource source(m_whole);
  const ElfLayout layout(source);
  const auto part = constants_of(layout, layout.sections(source));
  return slice(m_whole, part.offset, part.size);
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
  m_tables.each_export([&](std::string_view name) {
    if (name.starts_with(prefix)) {
      names.emplace_back(name);
    }
  });
  return names;
}

}  // namespace whlfit
