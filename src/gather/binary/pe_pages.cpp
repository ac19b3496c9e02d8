#include "whlfit/gather/binary/pe_pages.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr uint64_t k_pe_page = 4 * k_kib;
/// The exports of torch_cpu.dll take 5 MiB.
constexpr uint64_t k_most_table_bytes = 64 * k_mib;
constexpr size_t k_longest_dll_name = 4 * k_kib;

[[noreturn]] void fail_large_tables() {
  fail_corrupt("its tables of imports and exports are larger than the limit");
}

}  // namespace

std::string& PePages::load_page(uint64_t start) {
  if (const auto known = m_pages.find(start); known != m_pages.end()) {
    return known->second;
  }
  if (m_pages.size() * k_pe_page >= k_most_table_bytes) {
    fail_large_tables();
  }
  std::string page(k_pe_page, '\0');
  bool is_mapped = false;
  for (const auto& [name, address, stored] : m_layout.sections()) {
    const uint64_t from = std::max(start, address);
    if (const uint64_t to = std::min(start + k_pe_page, address + stored.size); from < to) {
      page.replace(from - start, to - from,
                   m_source.read(stored.offset + from - address, to - from));
      is_mapped = true;
    }
  }
  if (!is_mapped || start < PeLayout::k_header_size) {
    fail_corrupt("one of its tables lies outside its sections");
  }
  return m_pages[start] = std::move(page);
}

void PePages::read_ahead(Extent range) {
  for (const auto& [name, address, stored] : m_layout.sections()) {
    if (range.offset < address || range.offset - address >= stored.size) {
      continue;
    }
    const uint64_t end =
        std::min({range.end(), address + stored.size, range.offset + k_most_table_bytes / 2});
    for (uint64_t start = range.offset - range.offset % k_pe_page; start < end;
         start += k_pe_page) {
      load_page(start);
    }
  }
}

std::string& PePages::page_at(uint64_t address) {
  return load_page(*m_asked_for.insert(address - address % k_pe_page).first);
}

std::string PePages::bytes_at(uint64_t address, uint64_t size) {
  auto bytes = page_at(address).substr(address % k_pe_page, size);
  if (bytes.size() < size) {
    bytes += page_at(address + size).substr(0, size - bytes.size());
  }
  return bytes;
}

std::string PePages::text_at(uint64_t address) {
  std::string text;
  for (bool has_ended = false; !has_ended;) {
    const uint64_t at = address + text.size();
    const auto rest = std::string_view(page_at(at)).substr(at % k_pe_page);
    const size_t end = rest.find('\0');
    has_ended = end != std::string_view::npos;
    text += rest.substr(0, end);
    if (text.size() > k_longest_dll_name) {
      fail_corrupt("a name in its tables does not end");
    }
  }
  m_text_bytes += text.size();
  if (m_text_bytes > k_most_table_bytes) {
    fail_large_tables();
  }
  return text;
}

void PePages::put(uint64_t address, uint32_t value) {
  std::string bytes;
  append_raw(bytes, value);
  for (const char byte : bytes) {
    page_at(address)[address % k_pe_page] = byte;
    ++address;
  }
}

std::string PePages::skeleton(Extent imports) const {
  std::vector<PeLayout::Section> runs;
  std::string content;
  for (const uint64_t start : m_asked_for) {
    if (runs.empty() || runs.back().address + runs.back().stored.size != start) {
      runs.push_back({"", start, {PeLayout::k_header_size + content.size(), 0}});
    }
    runs.back().stored.size += k_pe_page;
    content += m_pages.at(start);
  }
  if (runs.size() > PeLayout::k_most_sections) {
    fail_corrupt("its imports lie in more places than the limit");
  }
  return m_layout.headers_for(imports, runs) + content;
}

}  // namespace whlfit
