#include "whlfit/model/library.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_hash_bytes = 5;
constexpr uint64_t k_fnv_start = 0xCBF29CE484222325;
constexpr std::string_view k_any_version = "*";

uint64_t fnv1a(uint64_t hash, std::string_view text) {
  for (const char c : text) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  }
  return hash;
}

uint64_t key(uint64_t name_hash, std::string_view version) {
  const uint64_t hash = fnv1a(fnv1a(name_hash, "@"), version);
  return ((hash ^ (hash >> 32U)) * 0x9E3779B97F4A7C15) >> (64 - 8 * k_hash_bytes);
}

}  // namespace

uint32_t gnu_hash(std::string_view name) {
  constexpr uint32_t k_step = 33;
  const auto byte = [&](size_t at) -> uint32_t { return static_cast<unsigned char>(name[at]); };
  uint32_t hash = 5381;
  // Four bytes a step, since C++ names are long and each step waits for the one before.
  for (; name.size() >= 4; name.remove_prefix(4)) {
    hash = hash * (k_step * k_step * k_step * k_step) + byte(0) * (k_step * k_step * k_step) +
           byte(1) * (k_step * k_step) + byte(2) * k_step + byte(3);
  }
  for (const char c : name) {
    hash = hash * k_step + static_cast<unsigned char>(c);
  }
  return hash;
}

SymbolQuery::SymbolQuery(std::string_view symbol, std::string_view symbol_version)
    : name(symbol), version(symbol_version), gnu_hash(whlfit::gnu_hash(symbol)) {}

void WantedSymbols::look_in(const Library& library) {
  const size_t before = open.size();
  library.strike_exports(open);
  if (open.size() < before) {
    providers.push_back(&library);
  }
}

const Library::Queries& Library::queries() const {
  const std::scoped_lock lock(m_making_queries);
  if (!m_queries) {
    Queries made;
    each_import([&](std::string_view name, std::string_view version, bool weak) {
      (weak ? made.weak : made.strong).emplace_back(name, version);
    });
    m_queries = std::move(made);
  }
  return *m_queries;
}

void Library::each_import(const ImportVisitor& visit) const {
  for (const auto& symbol : imports()) {
    visit(symbol.name, symbol.version, symbol.weak);
  }
}

bool Library::refers_to(std::string_view symbol) const {
  const auto is_it = [&](const SymbolQuery& query) { return query.name == symbol; };
  return std::ranges::any_of(queries().strong, is_it) || std::ranges::any_of(queries().weak, is_it);
}

WantedSymbols Library::wanted_symbols(const std::vector<const Library*>& /*scope*/) const {
  return {strong_imports()};
}

void Library::strike_exports(std::vector<SymbolQuery>& queries) const {
  std::erase_if(queries, [&](const SymbolQuery& query) { return exports(query).value_or(false); });
}

Strings cached_paths(const LoaderCache& cache, const std::string& name) {
  const auto start = cut(name, "*").first;
  Strings paths;
  for (auto entry = cache.lower_bound(start);
       entry != cache.end() && entry->first.starts_with(start); ++entry) {
    if (entry->first == name || (start != name && matches_any(entry->first, {name}))) {
      append(paths, entry->second);
    }
  }
  return paths;
}

Strings names_in(const std::map<std::string, LibraryPtr>& files, const std::string& folder) {
  const auto start = normal_path(folder) + "/";
  Strings names;
  for (auto file = files.lower_bound(start); file != files.end() && file->first.starts_with(start);
       ++file) {
    if (file->second) {
      add_unique(names, cut(std::string_view(file->first).substr(start.size()), "/").first);
    }
  }
  return names;
}

uint64_t ExportSet::hash_of(std::string_view name) {
  return fnv1a(k_fnv_start, name);
}

void ExportSet::add(uint64_t name_hash, std::string_view version, bool is_default) {
  m_hashes.push_back(key(name_hash, version.empty() ? k_any_version : version));
  if (!version.empty() && is_default) {
    m_hashes.push_back(key(name_hash, ""));
  }
}

void ExportSet::seal() {
  std::ranges::sort(m_hashes);
}

bool ExportSet::contains(const SymbolQuery& query) const {
  const uint64_t hash = hash_of(query.name);
  return std::ranges::binary_search(m_hashes, key(hash, k_any_version)) ||
         std::ranges::binary_search(m_hashes, key(hash, query.version));
}

std::string ExportSet::encode() const {
  std::string bytes;
  for (const uint64_t hash : m_hashes) {
    bytes.append(reinterpret_cast<const char*>(&hash), k_hash_bytes);
  }
  return base64_encode(bytes);
}

ExportSet ExportSet::decode(std::string_view text) {
  const auto bytes = base64_decode(text);
  if (bytes.size() % k_hash_bytes != 0) {
    fail_unreadable("a list of exported symbols is cut short");
  }
  ExportSet set;
  set.m_hashes.resize(bytes.size() / k_hash_bytes);
  for (size_t i = 0; i < set.m_hashes.size(); ++i) {
    std::memcpy(&set.m_hashes[i], &bytes[i * k_hash_bytes], k_hash_bytes);
  }
  set.seal();
  return set;
}

}  // namespace whlfit
