#include "whlfit/gather/binary/pe_layout.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr uint64_t k_place_of_signature = 0x3C;
constexpr uint64_t k_dos_header_size = 64;
constexpr std::string_view k_signature{"PE\0\0", 4};
constexpr uint16_t k_is_dll = 0x2000;
constexpr uint16_t k_32_bit = 0x10B;
constexpr uint16_t k_64_bit = 0x20B;
/// In the optional header.
constexpr uint64_t k_place_of_header_size = 60;

struct FileHeader {
  uint16_t machine;
  uint16_t sections;
  std::array<uint32_t, 3> unused;
  uint16_t options_size;
  uint16_t flags;
};

struct SectionHeader {
  std::array<char, 8> name;
  uint32_t size;
  uint32_t address;
  uint32_t stored_size;
  uint32_t offset;
  std::array<uint32_t, 4> unused;
};

struct TableEntry {
  uint32_t address;
  uint32_t size;
};

}  // namespace

PeLayout::PeLayout(ByteSource& source) {
  if (source.size() < k_dos_header_size || !is_pe(source.read(0, 2))) {
    fail_corrupt("it is not a Windows DLL");
  }
  uint64_t at = load<uint32_t>(source.read(k_place_of_signature, 4), 0);
  if (source.read(at, k_signature.size()) != k_signature) {
    fail_corrupt("its PE header is damaged");
  }
  at += k_signature.size();
  const auto header = load<FileHeader>(source.read(at, sizeof(FileHeader)), 0);
  at += sizeof header;
  const auto options = source.read(at, header.options_size);
  const auto kind = load<uint16_t>(options, 0);
  if ((kind != k_32_bit && kind != k_64_bit) || header.sections > k_most_sections) {
    fail_corrupt("its PE header is damaged");
  }
  m_machine = header.machine;
  m_flags = header.flags;
  m_word_size = kind == k_64_bit ? 8 : 4;
  m_linker = Version::of({load<uint8_t>(options, 2), load<uint8_t>(options, 3)});

  const uint64_t place_of_count = kind == k_64_bit ? 108 : 92;
  m_start_of_options = slice(options, 0, place_of_count);
  const size_t tables = std::min<size_t>(load<uint32_t>(options, place_of_count), m_tables.size());
  for (size_t index = 0; index < tables; ++index) {
    const auto entry = load<TableEntry>(options, place_of_count + 4 + index * sizeof(TableEntry));
    m_tables.at(index) = entry.address == 0 ? Extent() : Extent{entry.address, entry.size};
  }

  const auto list = source.read(at + options.size(), header.sections * sizeof(SectionHeader));
  for (size_t next = 0; next < list.size(); next += sizeof(SectionHeader)) {
    const auto section = load<SectionHeader>(list, next);
    if (section.stored_size > 0 && !within(section.offset, section.stored_size, source.size())) {
      fail_corrupt("it is cut short: a section runs past its end");
    }
    // What is stored is padded, and what is mapped may end in zeros that are not stored.
    const uint64_t size =
        section.size == 0 ? section.stored_size : std::min(section.size, section.stored_size);
    m_sections.push_back({{section.name.data(), strnlen(section.name.data(), section.name.size())},
                          section.address,
                          {size == 0 ? 0 : section.offset, size}});
  }
}

Extent PeLayout::section(std::string_view name) const {
  const auto found = std::ranges::find(m_sections, name.substr(0, 8), &Section::name);
  return found == m_sections.end() ? Extent() : found->stored;
}

Linkage PeLayout::linkage() const {
  // A .NET assembly runs on any processor, and Python's loader never meets it.
  if (table(Table::managed_code).offset != 0 && m_word_size == 4) {
    return {.program = true};
  }
  const std::map<uint16_t, std::string> names{
      {0x8664, "x86_64"}, {0xAA64, "aarch64"}, {0x14C, "i686"}, {0x1C4, "arm"}};
  const auto known = names.find(m_machine);
  return {.machine = known == names.end() ? "another processor" : known->second,
          .program = (m_flags & k_is_dll) == 0};
}

std::string PeLayout::headers_for(Extent imports, const std::vector<Section>& sections) const {
  const auto small = [](uint64_t number) { return static_cast<uint32_t>(number); };
  std::array<TableEntry, 16> tables{};
  tables.at(static_cast<size_t>(Table::imports)) = {small(imports.offset), small(imports.size)};
  auto options = m_start_of_options;
  const uint32_t header_size = k_header_size;
  std::memcpy(&options[k_place_of_header_size], &header_size, sizeof header_size);
  append_raw(options, small(tables.size()));
  append_raw(options, tables);

  std::string bytes = "MZ";
  bytes.resize(k_place_of_signature);
  append_raw(bytes, small(k_dos_header_size));
  bytes += k_signature;
  append_raw(bytes, FileHeader{.machine = m_machine,
                               .sections = static_cast<uint16_t>(sections.size()),
                               .options_size = static_cast<uint16_t>(options.size()),
                               .flags = m_flags});
  bytes += options;
  for (const auto& section : sections) {
    append_raw(bytes, SectionHeader{.size = small(section.stored.size),
                                    .address = small(section.address),
                                    .stored_size = small(section.stored.size),
                                    .offset = small(section.stored.offset)});
  }
  bytes.resize(k_header_size);
  return bytes;
}

}  // namespace whlfit
