#include "whlfit/gather/binary/pe_library.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/lief_use.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/gather/binary/pe_pages.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"

#include <LIEF/PE/Binary.hpp>
#include <LIEF/PE/Import.hpp>
#include <LIEF/PE/ImportEntry.hpp>
#include <LIEF/PE/Parser.hpp>
#include <LIEF/PE/ParserConfig.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

using PeTable = PeLayout::Table;

constexpr size_t k_most_dlls = 1000;
constexpr size_t k_most_dll_imports = 100'000;
constexpr uint32_t k_most_dll_exports = 1U << 20U;
/// Linkers put the names behind the list of DLLs, at the end of a section.
constexpr uint64_t k_usual_import_bytes = 2 * k_mib;

struct ImportHeader {
  uint32_t names;
  std::array<uint32_t, 2> unused;
  uint32_t dll;
  uint32_t addresses;
};

struct ExportHeader {
  std::array<uint32_t, 4> unused;
  uint32_t first_number;
  uint32_t functions;
  uint32_t names;
  uint32_t functions_at;
  uint32_t names_at;
};

class PeLibrary : public Library {
 public:
  PeLibrary(Linkage link, std::vector<Import> imports, Strings exports)
      : m_exports(std::move(exports)) {
    linkage = std::move(link);
    m_imports = std::move(imports);
    std::ranges::sort(m_exports);
  }

  std::optional<bool> exports(const SymbolQuery& query) const override {
    return std::ranges::binary_search(m_exports, query.name);
  }

  Strings exports_starting_with(std::string_view prefix) const override {
    const auto first = std::ranges::lower_bound(m_exports, prefix);
    return {first, std::find_if(first, m_exports.end(), [&](const std::string& name) {
              return !name.starts_with(prefix);
            })};
  }

  std::optional<ExportSet> export_set() const override {
    ExportSet set;
    for (const auto& name : m_exports) {
      set.add(ExportSet::hash_of(name), "", true);
    }
    set.seal();
    return set;
  }

  std::string_view constants() const override { return strings; }

  std::shared_ptr<const MappedFile> file;  ///< Of an installed one.
  std::string_view strings;

 private:
  Strings m_exports;
};

std::string numbered(uint64_t ordinal) {
  return fmt::format("#{}", ordinal);
}

Strings read_exports(const PeLayout& layout, ByteSource& source) {
  const Extent table = layout.table(PeTable::exports);
  if (table.offset == 0) {
    return {};
  }
  PePages pages(layout, source);
  pages.read_ahead(table);
  const auto header = pages.value_at<ExportHeader>(table.offset);
  if (header.functions > k_most_dll_exports || header.names > k_most_dll_exports) {
    fail_corrupt("it has more exports than the limit");
  }
  Strings names;
  for (uint64_t index = 0; index < header.functions; ++index) {
    if (pages.value_at<uint32_t>(header.functions_at + 4 * index) != 0) {
      names.push_back(numbered(header.first_number + index));
    }
  }
  for (uint64_t index = 0; index < header.names; ++index) {
    names.push_back(pages.text_at(pages.value_at<uint32_t>(header.names_at + 4 * index)));
  }
  return names;
}

/// Returns how many names the list at `address` has.
size_t visit_names(PePages& pages, uint64_t address, uint64_t word, size_t most) {
  for (size_t count = 0; count <= most; ++count, address += word) {
    const uint64_t entry =
        word == 8 ? pages.value_at<uint64_t>(address) : pages.value_at<uint32_t>(address);
    if (entry == 0) {
      return count;
    }
    if (const bool is_number = entry >> (8 * word - 1) != 0; !is_number) {
      pages.value_at<uint16_t>(entry);
      pages.text_at(entry + 2);
    }
  }
  fail_corrupt("it has more imports than the limit");
}

std::vector<Import> read_imports(const PeLayout& layout, ByteSource& source) {
  const uint64_t start = layout.table(PeTable::imports).offset;
  if (start == 0) {
    return {};
  }
  PePages pages(layout, source);
  pages.read_ahead({start, k_usual_import_bytes});
  size_t expected = 0;
  uint64_t at = start;
  for (;; at += sizeof(ImportHeader)) {
    const auto header = pages.value_at<ImportHeader>(at);
    if (header.dll == 0 || header.addresses == 0) {
      pages.put(at + offsetof(ImportHeader, dll), 0);
      break;
    }
    if (at - start == k_most_dlls * sizeof header) {
      fail_corrupt("it needs more DLLs than the limit");
    }
    pages.text_at(header.dll);
    // The list of addresses starts as a copy of that of names, and lies far from it.
    const uint32_t names = header.names != 0 ? header.names : header.addresses;
    pages.put(at + offsetof(ImportHeader, addresses), names);
    expected += visit_names(pages, names, layout.word_size(), k_most_dll_imports - expected);
  }
  const auto skeleton = pages.skeleton({start, at + sizeof(ImportHeader) - start});

  const auto lock = lock_lief();
  LIEF::PE::ParserConfig config;
  config.parse_signature = config.parse_exports = config.parse_rsrc = config.parse_reloc = false;
  const auto binary =
      LIEF::PE::Parser::parse(std::vector<uint8_t>(skeleton.begin(), skeleton.end()), config);
  if (!binary) {
    fail_corrupt("its imports cannot be decoded");
  }
  std::vector<Import> imports;
  for (const auto& dll : binary->imports()) {
    const auto name = dll.name() + (contains(dll.name(), ".") ? "" : ".dll");
    for (const auto& entry : dll.entries()) {
      imports.push_back(
          {.name = entry.is_ordinal() ? numbered(entry.ordinal()) : entry.name(), .library = name});
    }
  }
  // An import that was lost could hide a failure.
  if (imports.size() != expected) {
    fail_corrupt("its imports cannot be decoded whole");
  }
  return imports;
}

/// From the fixed part of its version resource.
std::optional<Version> read_file_version(const PeLayout& layout, ByteSource& source) {
  constexpr std::string_view k_mark = "\xBD\x04\xEF\xFE";
  const Extent part = layout.section(".rsrc");
  const auto resources = source.read(part.offset, std::min(part.size, k_mib));
  const size_t at = resources.find(k_mark);
  if (at == std::string::npos || !within(at, 16, resources.size())) {
    return std::nullopt;
  }
  const auto number = [&](size_t place) -> uint64_t {
    return load<uint16_t>(resources, at + place);
  };
  return Version::of({number(10), number(8), number(14)});
}

std::shared_ptr<PeLibrary> decode_dll(const PeLayout& layout, ByteSource& source,
                                      std::string_view path) {
  auto link = layout.linkage();
  auto exports = read_exports(layout, source);
  auto imports = read_imports(layout, source);
  for (const auto& symbol : imports) {
    if (link.needed.empty() || link.needed.back() != symbol.library) {
      add_unique(link.needed, symbol.library);
    }
  }
  const auto uses = [&](std::string_view name) {
    return std::ranges::find(imports, name, &Import::name) != imports.end();
  };
  if (uses("_Mtx_lock") && !uses("_Mtx_init_in_situ")) {
    link.own_mutexes_by = layout.linker();
  }
  if (link.program || lower(base_name(path)).starts_with("msvcp")) {
    link.file_version = read_file_version(layout, source);
  }
  return std::make_shared<PeLibrary>(std::move(link), std::move(imports), std::move(exports));
}

}  // namespace

LibraryPtr read_pe_library(const PeLayout& layout, ByteSource& source, std::string_view path) {
  return decode_dll(layout, source, path);
}

LibraryPtr open_pe_library(const std::string& path) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  if (!file) {
    return nullptr;
  }
  try {
    MemorySource source(file->bytes());
    const PeLayout layout(source);
    const auto library = decode_dll(layout, source, path);
    const Extent strings = layout.section(".rdata");
    library->file = file;
    library->strings = slice(file->bytes(), strings.offset, strings.size);
    return library;
  } catch (const Error&) {
    return RecordedLibrary::damaged();
  }
}

}  // namespace whlfit
