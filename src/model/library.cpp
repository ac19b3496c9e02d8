#include "whlfit/model/library.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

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
  uint32_t hash = 5381;
  for (const char c : name) {
    hash = hash * 33 + static_cast<unsigned char>(c);
  }
  return hash;
}

SymbolQuery::SymbolQuery(std::string_view symbol, std::string_view symbol_version)
    : name(symbol), version(symbol_version), gnu_hash(whlfit::gnu_hash(symbol)) {}

void ExportSet::add(std::string_view name, std::string_view version, bool is_default) {
  const uint64_t hash = fnv1a(k_fnv_start, name);
  m_hashes.push_back(key(hash, version.empty() ? k_any_version : version));
  if (!version.empty() && is_default) {
    m_hashes.push_back(key(hash, ""));
  }
}

void ExportSet::seal() {
  std::ranges::sort(m_hashes);
}

bool ExportSet::contains(const SymbolQuery& query) const {
  const uint64_t hash = fnv1a(k_fnv_start, query.name);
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
