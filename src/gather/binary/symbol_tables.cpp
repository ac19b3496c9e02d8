#include "whlfit/gather/binary/symbol_tables.hpp"

#include <cstdint>
#include <functional>
#include <string_view>

namespace whlfit {

namespace {

constexpr size_t k_longest_name = 64 * k_kib;
constexpr uint64_t k_most_export_bytes = 512 * k_mib;

}  // namespace

std::string_view SymbolTables::text(uint64_t offset) const {
  return c_string_at(strings.substr(0, offset + k_longest_name), offset);
}

std::string_view SymbolTables::version_of(size_t index) const {
  const auto name = version_names.find(version_index(index) & ~k_hidden_version);
  return name == version_names.end() ? "" : name->second;
}

/// The loader takes the default version, or the library's oldest.
bool SymbolTables::is_default_version(size_t index) const {
  const uint16_t version = version_index(index);
  return (version & k_hidden_version) == 0 || (version & ~k_hidden_version) == 2;
}

void SymbolTables::each_export(const std::function<void(size_t, std::string_view)>& visit) const {
  size_t bytes = 0;
  for (size_t index = 1; index < count(); ++index) {
    const auto entry = symbol(index);
    if (!is_export(entry)) {
      continue;
    }
    const auto name = text(entry.st_name);
    bytes += name.size();
    if (bytes > k_most_export_bytes) {
      fail_corrupt("its symbol tables are larger than the limit");
    }
    visit(index, name);
  }
}

ExportSet SymbolTables::export_set() const {
  ExportSet set;
  each_export([&](size_t index, std::string_view name) {
    set.add(name, version_of(index), is_default_version(index));
  });
  set.seal();
  return set;
}

}  // namespace whlfit
