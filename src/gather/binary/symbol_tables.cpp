#include "whlfit/gather/binary/symbol_tables.hpp"

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace whlfit {

namespace {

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

std::string_view SymbolTables::export_name(uint64_t offset, uint64_t& bytes) const {
  const auto name = text(offset);
  bytes += name.size();
  if (bytes > k_most_export_bytes) {
    fail_corrupt("its symbol tables are larger than the limit");
  }
  return name;
}

void SymbolTables::each_export(const std::function<void(std::string_view)>& visit) const {
  uint64_t bytes = 0;
  for (size_t index = 1; index < count(); ++index) {
    if (const auto entry = symbol(index); is_export(entry)) {
      visit(export_name(entry.st_name, bytes));
    }
  }
}

ExportSet SymbolTables::export_set(std::span<const uint64_t> name_hashes) const {
  ExportSet set;
  set.reserve(count());
  uint64_t bytes = 0;
  for (size_t index = 1; index < count(); ++index) {
    if (const auto entry = symbol(index); is_export(entry)) {
      set.add(name_hashes.empty() ? ExportSet::hash_of(export_name(entry.st_name, bytes))
                                  : name_hashes[index],
              version_of(index), is_default_version(index));
    }
  }
  set.seal();
  return set;
}

}  // namespace whlfit
