#include "whlfit/gather/binary/elf_head.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/static_tls.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_first_read = 128 * k_kib;
/// Is read beyond the last table, since another may follow.
constexpr uint64_t k_margin = 64 * k_kib;
constexpr uint64_t k_most_read = 8 * k_mib;

bool is_text(char c) {
  return static_cast<unsigned char>(c) >= 0x20;
}

/// Walks from table to table. A wrong guess throws or is caught by the checks at the end.
class TableFinder {
 public:
  TableFinder(std::string_view bytes, uint64_t start) : m_bytes(bytes), m_at(start) {}

  std::optional<DynamicTables> run() {
    constexpr std::array k_readers{&TableFinder::gnu_table,
                                   &TableFinder::sysv_table,
                                   &TableFinder::symbols,
                                   &TableFinder::version_indexes,
                                   &TableFinder::version_definitions,
                                   &TableFinder::version_needs,
                                   &TableFinder::strings};
    while (std::ranges::any_of(k_readers, [&](auto reader) { return attempt(reader); })) {
    }
    return agree() ? std::optional(m_tables) : std::nullopt;
  }

  /// Where the last table ends.
  uint64_t end() const { return m_at; }
  /// Whether a table ran into the end of what was read.
  bool wants_more() const { return m_wants_more || m_at + k_margin > m_bytes.size(); }
  /// Where the version indexes end if they follow the strings. It is 0 until the symbols are found.
  uint64_t likely_end() const { return m_likely_end; }

 private:
  bool attempt(bool (TableFinder::*reader)()) {
    const auto before = m_tables;
    try {
      return (this->*reader)();
    } catch (const Error&) {
      m_tables = before;
      return false;
    }
  }

  std::string_view fetch(uint64_t offset, uint64_t size) {
    m_wants_more = m_wants_more || !within(offset, size, m_bytes.size());
    return slice(m_bytes, offset, size);
  }

  bool take(std::string_view& table, uint64_t at, uint64_t size) {
    table = fetch(at, size);
    m_at = at + size;
    return true;
  }

  bool gnu_table() {
    if (!m_tables.gnu_table.empty()) {
      return false;
    }
    const uint64_t at = align_up(m_at, 8);
    const auto shape = measure_gnu_hash(
        at, [this](uint64_t offset, uint64_t size) { return fetch(offset, size); });
    if (shape.symbol_count == 0 || shape.first_hashed == 0 ||
        (m_count != 0 && m_count != shape.symbol_count)) {
      return false;
    }
    m_count = shape.symbol_count;
    m_first_hashed = shape.first_hashed;
    return take(m_tables.gnu_table, at, shape.size);
  }

  bool sysv_table() {
    for (const uint64_t at : {align_up(m_at, 4), align_up(m_at, 8)}) {
      const auto [buckets, chains] = load<std::array<uint32_t, 2>>(fetch(at, 8), 0);
      if (!m_tables.sysv_table.empty() || buckets == 0 || buckets > 2 * uint64_t{chains} ||
          chains > 1'000'000 || (m_count != 0 && m_count != chains)) {
        continue;
      }
      const auto table = fetch(at, 4 * (uint64_t{2} + buckets + chains));
      bool sound = true;
      for (size_t entry = 8; entry < table.size() && sound; entry += 4) {
        sound = load<uint32_t>(table, entry) < chains;
      }
      if (!sound) {
        continue;
      }
      m_count = chains;
      return take(m_tables.sysv_table, at, table.size());
    }
    return false;
  }

  bool symbols() {
    const uint64_t at = align_up(m_at, 8);
    if (!m_tables.symbols.empty() ||
        fetch(at, sizeof(Elf64_Sym)).find_first_not_of('\0') != std::string_view::npos) {
      return false;
    }
    if (m_count == 0) {
      uint64_t count = 1;
      while (
          is_symbol(load<Elf64_Sym>(fetch(at + count * sizeof(Elf64_Sym), sizeof(Elf64_Sym)), 0))) {
        ++count;
      }
      m_count = count;
    }
    return take(m_tables.symbols, at, m_count * sizeof(Elf64_Sym));
  }

  static bool is_symbol(const Elf64_Sym& symbol) {
    const auto binding = ELF64_ST_BIND(symbol.st_info);
    return symbol.st_name < k_most_read && symbol.st_info != 0 &&
           (binding <= STB_WEAK || binding == STB_GNU_UNIQUE) && (symbol.st_other & 0x7CU) == 0 &&
           symbol.st_value >> 40U == 0 && symbol.st_size >> 32U == 0 &&
           (symbol.st_name != 0 || binding == STB_LOCAL);
  }

  bool strings() {
    if (!m_tables.strings.empty() || m_tables.symbols.empty() || fetch(m_at, 1)[0] != 0) {
      return false;
    }
    // Only the names of libraries and versions can come after the last symbol's.
    const uint64_t last_name = m_at + highest_name();
    if (last_name > k_most_read) {
      return false;
    }
    m_likely_end = last_name + 2 * m_count;
    uint64_t end = std::max(last_name, m_at + 1);
    fetch(end, 1);
    for (;;) {
      const auto rest = m_bytes.substr(end);
      const uint64_t next =
          end +
          static_cast<uint64_t>(std::ranges::find_if_not(rest, [](char c) { return is_text(c); }) -
                                rest.begin());
      const char terminator = fetch(next, 1)[0];
      // The number that starts the next table can pass for a short string. No name in use is cut
      // off by stopping there, since agree() reads them all.
      const bool number =
          end % 4 == 0 && next - end < 5 && fetch(next, 2)[1] == 0 && end > last_name;
      if (next == end || terminator != 0 || number) {
        break;
      }
      end = next + 1;
    }
    return take(m_tables.strings, m_at, end - m_at);
  }

  uint64_t highest_name() const {
    uint64_t highest = 0;
    for (size_t index = 0; index < m_tables.symbol_count(); ++index) {
      highest = std::max<uint64_t>(highest, m_tables.symbol(index).st_name);
    }
    return highest;
  }

  bool version_indexes() {
    const uint64_t at = align_up(m_at, 2);
    if (!m_tables.version_indexes.empty() || m_tables.symbols.empty() ||
        load<uint16_t>(fetch(at, 2), 0) != 0) {
      return false;
    }
    for (size_t index = 1; index < m_count; ++index) {
      if ((load<uint16_t>(fetch(at + 2 * index, 2), 0) & 0x7FFFU) > 4096) {
        return false;
      }
    }
    return take(m_tables.version_indexes, at, 2 * m_count);
  }

  /// Linkers align these tables to 4 or 8 bytes. Both start with the number 1.
  uint64_t version_table_start() {
    const uint64_t at = align_up(m_at, 4);
    return load<uint32_t>(fetch(at, 4), 0) == 0 ? at + 4 : at;
  }

  bool version_definitions() {
    const uint64_t at = version_table_start();
    const auto first = load<Elf64_Verdef>(fetch(at, sizeof(Elf64_Verdef)), 0);
    if (!m_tables.definitions.empty() || first.vd_flags != VER_FLG_BASE || first.vd_ndx != 1 ||
        first.vd_cnt != 1) {
      return false;
    }
    m_at = at + m_tables.read_version_definitions(m_bytes.substr(at));
    return true;
  }

  bool version_needs() {
    if (!m_tables.needs.empty()) {
      return false;
    }
    const uint64_t at = version_table_start();
    m_at = at + m_tables.read_version_needs(m_bytes.substr(at));
    return true;
  }

  /// Names must hash to what the tables store, and every version in use must be known.
  bool agree() const {
    const auto& tables = m_tables;
    if (tables.gnu_table.empty() || tables.strings.empty() || tables.version_indexes.empty() ||
        tables.needs.empty()) {
      return false;
    }
    try {
      const auto chains =
          tables.gnu_table.substr(tables.gnu_table.size() - 4 * (m_count - m_first_hashed));
      for (size_t index = 1; index < m_count; ++index) {
        const auto name = tables.text(tables.symbol(index).st_name);
        if (index >= m_first_hashed &&
            (gnu_hash(name) ^ load<uint32_t>(chains, 4 * (index - m_first_hashed))) > 1) {
          return false;
        }
        if ((tables.version_index(index) & 0x7FFFU) > 1 && tables.version_of(index).empty()) {
          return false;
        }
      }
      return std::ranges::all_of(tables.needs, [&](const auto& need) {
        return sysv_hash(tables.text(need.name)) == need.hash && !tables.text(need.library).empty();
      });
    } catch (const Error&) {
      return false;
    }
  }

  std::string_view m_bytes;
  uint64_t m_at;
  uint64_t m_count = 0;
  uint64_t m_first_hashed = 0;
  uint64_t m_likely_end = 0;
  bool m_wants_more = false;
  DynamicTables m_tables;
};

uint64_t end_of_headers(const ElfLayout& layout) {
  uint64_t end = layout.header().e_phoff + layout.segments().size() * sizeof(Elf64_Phdr);
  for (const auto& segment : layout.segments()) {
    if ((segment.p_type == PT_NOTE || segment.p_type == PT_INTERP) && segment.p_offset >= end &&
        segment.p_offset <= align_up(end, 8) && segment.p_filesz < k_mib) {
      end = segment.p_offset + segment.p_filesz;
    }
  }
  return end;
}

/// patchelf appends a writable segment for the tables that it rewrites.
bool was_patched(const ElfLayout& layout) {
  const auto* dynamic = layout.segment(PT_DYNAMIC);
  const auto* relro = layout.segment(PT_GNU_RELRO);
  return dynamic == nullptr ||
         (relro != nullptr && (dynamic->p_vaddr < relro->p_vaddr ||
                               dynamic->p_vaddr - relro->p_vaddr >= relro->p_memsz));
}

/// Adds an entry for each string that looks like a soname, a library or a search path, and returns
/// whether any other string is left over. The name in a DT_FILTER or DT_AUXILIARY entry looks like
/// any other library's, and so becomes DT_NEEDED.
bool infer_dynamic_entries(DynamicTables& tables, std::string_view file_name) {
  std::vector<bool> used(tables.strings.size());
  std::set<uint32_t> libraries;
  for (size_t index = 0; index < tables.symbol_count(); ++index) {
    used[tables.symbol(index).st_name % used.size()] = true;
  }
  for (const uint32_t name : tables.definitions) {
    used[name % used.size()] = true;
  }
  for (const auto& need : tables.needs) {
    used[need.name] = used[need.library] = true;
    libraries.insert(need.library);
  }

  bool unexplained = false;
  size_t paths = 0;
  for (size_t at = 1; at < tables.strings.size(); at += tables.text(at).size() + 1) {
    const auto text = tables.text(at);
    if (used[at] && !contains(text, ".so")) {
      continue;
    }
    const auto add = [&](int64_t tag) { tables.dynamic.push_back({tag, {at}}); };
    const auto last = base_name(text);
    if (libraries.contains(at) || text.find_first_not_of('X') == std::string_view::npos) {
      continue;
    }
    if (text == file_name ||
        (last == text && text.starts_with(std::string(cut(file_name, ".so").first) + ".so"))) {
      add(DT_SONAME);
    } else if (last.ends_with(".so") || contains(last, ".so.")) {
      libraries.insert(at);
    } else if (used[at]) {
      continue;
    } else if (text.find_first_of("/$") != std::string_view::npos && paths++ == 0) {
      add(DT_RUNPATH);
    } else {
      unexplained = true;
    }
  }
  for (const uint32_t library : libraries) {
    tables.dynamic.push_back({DT_NEEDED, {library}});
  }
  return unexplained;
}

}  // namespace

std::unique_ptr<ElfHead> ElfHead::find(const ElfLayout& layout, ByteSource& source,
                                       std::string_view file_name) {
  if (was_patched(layout)) {
    return nullptr;
  }
  auto head = std::make_unique<ElfHead>();
  // Room that is not used costs nothing, and growing would.
  head->m_bytes.reserve(std::min(k_most_read / 2, source.size()));
  for (uint64_t size = k_first_read;;) {
    const uint64_t have = head->m_bytes.size();
    source.read_onto(head->m_bytes, have, std::min(size, source.size()) - have);
    TableFinder finder(head->m_bytes, end_of_headers(layout));
    auto tables = finder.run();
    if (finder.wants_more() && size < source.size()) {
      if (size == k_most_read) {
        break;
      }
      const uint64_t likely = finder.likely_end() + 2 * k_margin;
      size = std::min(likely > size && finder.likely_end() > 0 ? likely : 2 * size, k_most_read);
      continue;
    }
    if (!tables) {
      break;
    }
    head->tables = std::move(*tables);
    head->unexplained_strings = infer_dynamic_entries(head->tables, file_name);
    head->static_tls =
        static_tls_from_head(layout, head->tables, head->m_bytes, finder.end(), source);
    return head;
  }
  return nullptr;
}

}  // namespace whlfit
