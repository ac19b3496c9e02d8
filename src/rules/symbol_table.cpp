#include "whlfit/rules/symbol_table.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/inflate.hpp"
#include "whlfit/base/text.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr size_t k_header_size = 20;

}  // namespace

SymbolTable::SymbolTable(std::string_view data) : m_data(data), m_slots(load<uint32_t>(data, 8)) {
  const size_t directory = k_header_size + (m_slots + 7) / 8 * load<uint32_t>(data, 12);
  m_rows.resize(load<uint32_t>(data, 16));
  for (size_t i = 0; i < m_rows.size(); ++i) {
    m_rows[i] = load<Row>(data, directory + i * sizeof(Row));
  }
}

size_t SymbolTable::block_for(std::string_view name) const {
  const auto after = std::ranges::upper_bound(
      m_rows, name, {}, [&](const Row& row) { return c_string_at(m_data, row.first_name); });
  return static_cast<size_t>(std::max<long>(after - m_rows.begin(), 1) - 1);
}

bool SymbolTable::scan(size_t block,
                       const std::function<bool(std::string_view, Slots)>& visit) const {
  std::string& entries = m_inflated[block];
  if (entries.empty()) {
    auto stored = slice(m_data, m_rows[block].offset, m_rows[block].stored_size);
    entries.resize(m_rows[block].size);
    Inflater().inflate(stored, entries);
  }
  const size_t width = (m_slots + 7) / 8;
  std::string name;
  for (size_t at = 0; at < entries.size();) {
    const auto rest = c_string_at(entries, at + 4);
    name.resize(load<uint16_t>(entries, at));
    name += rest;
    if (!visit(name,
               {slice(m_data, k_header_size + width * load<uint16_t>(entries, at + 2), width)})) {
      return false;
    }
    at += 5 + rest.size();
  }
  return true;
}

SymbolTable::Slots SymbolTable::find(std::string_view name) const {
  const std::scoped_lock lock(m_mutex);
  if (const auto known = m_found.find(name); known != m_found.end()) {
    return known->second;
  }
  Slots found;
  scan(block_for(name), [&](std::string_view entry, Slots slots) {
    if (entry == name) {
      found = slots;
    }
    return entry < name;
  });
  m_found.emplace(name, found);
  return found;
}

Strings SymbolTable::starting_with(std::string_view prefix, size_t most) const {
  const std::scoped_lock lock(m_mutex);
  Strings names;
  const auto visit = [&](std::string_view entry, Slots /*slots*/) {
    if (entry.starts_with(prefix)) {
      names.emplace_back(entry);
    }
    return names.size() < most && entry.substr(0, prefix.size()) <= prefix;
  };
  size_t block = block_for(prefix);
  while (block < m_rows.size() && scan(block, visit)) {
    ++block;
  }
  return names;
}

}  // namespace whlfit
