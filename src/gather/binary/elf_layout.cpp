#include "whlfit/gather/binary/elf_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

constexpr uint16_t k_machine_cuda = 190;
constexpr uint16_t k_machine_amdgpu = 224;
constexpr uint64_t k_smallest_page = 4 * k_kib;
constexpr uint64_t k_largest_page = 64 * k_kib;
constexpr uint32_t k_note_properties = 5;               // NT_GNU_PROPERTY_TYPE_0
constexpr uint32_t k_property_isa_needed = 0xC0008002;  // GNU_PROPERTY_X86_ISA_1_NEEDED

std::string machine_name(const Elf64_Ehdr& header) {
  const std::map<uint16_t, std::string> names{
      {EM_X86_64, "x86_64"}, {EM_AARCH64, "aarch64"}, {EM_386, "i686"}, {EM_ARM, "arm"},
      {EM_PPC64, "ppc64le"}, {EM_S390, "s390x"},      {243, "riscv64"}};
  const auto known = names.find(header.e_machine);
  return fmt::format(
      "{}{}{}", header.e_ident[EI_CLASS] == ELFCLASS32 ? "32-bit " : "",
      header.e_ident[EI_DATA] == ELFDATA2MSB ? "big-endian " : "",
      known == names.end() ? fmt::format("ELF machine {}", header.e_machine) : known->second);
}

bool is_gpu(const Elf64_Ehdr& header) {
  return header.e_machine == k_machine_cuda || header.e_machine == k_machine_amdgpu;
}

/// Whether mapping `later` takes over the last page of `earlier`, and changes what that needs.
bool spoils_last_page(const Elf64_Phdr& earlier, const Elf64_Phdr& later, uint64_t page) {
  const bool shared =
      earlier.p_memsz > 0 && (earlier.p_vaddr + earlier.p_memsz - 1) / page == later.p_vaddr / page;
  const bool same_bytes = earlier.p_vaddr - earlier.p_offset == later.p_vaddr - later.p_offset;
  return shared && (!same_bytes || (earlier.p_flags & ~later.p_flags) != 0);
}

/// glibc refuses a segment whose address and offset differ by other than whole pages. Segments laid
/// out for small pages can pass that test by chance, and then share a large page. glibc before 2.35
/// refuses those for their p_align; later ones refuse them or crash.
uint64_t largest_page(const std::vector<Elf64_Phdr>& segments) {
  uint64_t largest = k_largest_page;
  const Elf64_Phdr* earlier = nullptr;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_LOAD) {
      continue;
    }
    while ((segment.p_vaddr - segment.p_offset) % largest != 0) {
      largest /= 2;
    }
    while (earlier != nullptr && largest > k_smallest_page &&
           spoils_last_page(*earlier, segment, largest)) {
      largest /= 2;
    }
    earlier = &segment;
  }
  return largest == k_largest_page ? 0 : largest;
}

/// A property is a type, a size, and a value padded to 8 bytes. This one has a bit for each level.
int isa_level_in_properties(std::string_view properties) {
  for (uint64_t at = 0; within(at, 12, properties.size());) {
    const auto size = load<uint32_t>(properties, at + 4);
    if (load<uint32_t>(properties, at) == k_property_isa_needed && size == 4) {
      return static_cast<int>(std::bit_width(load<uint32_t>(properties, at + 8)));
    }
    at += 8 + align_up(size, 8);
  }
  return 0;
}

int isa_level_in_notes(std::string_view notes) {
  constexpr std::string_view k_owner("GNU\0", 4);
  for (uint64_t at = 0; within(at, sizeof(Elf64_Nhdr), notes.size());) {
    const auto note = load<Elf64_Nhdr>(notes, at);
    const uint64_t content = align_up(at + sizeof note + note.n_namesz, 8);
    if (!within(content, note.n_descsz, notes.size())) {
      break;
    }
    if (note.n_type == k_note_properties &&
        notes.substr(at + sizeof note, note.n_namesz) == k_owner) {
      return isa_level_in_properties(notes.substr(content, note.n_descsz));
    }
    at = align_up(content + note.n_descsz, 8);
  }
  return 0;
}

/// As glibc does, looks only in note segments that are aligned to 8, and passes over damaged ones.
int isa_level(const std::vector<Elf64_Phdr>& segments, ByteSource& source) {
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE || segment.p_align != 8 || segment.p_filesz > 64 * k_kib ||
        !within(segment.p_offset, segment.p_filesz, source.size())) {
      continue;
    }
    if (const int level = isa_level_in_notes(source.read(segment.p_offset, segment.p_filesz))) {
      return level;
    }
  }
  return 0;
}

}  // namespace

ElfLayout::ElfLayout(ByteSource& source) {
  if (source.size() < sizeof m_header) {
    fail_corrupt("it is too short to be an ELF file");
  }
  const auto start = source.read(0, sizeof m_header);
  if (!is_elf(start)) {
    fail_corrupt("it is not an ELF file");
  }
  m_header = load<Elf64_Ehdr>(start, 0);
  const auto file_class = m_header.e_ident[EI_CLASS];
  const auto order = m_header.e_ident[EI_DATA];
  if ((file_class != ELFCLASS32 && file_class != ELFCLASS64) ||
      (order != ELFDATA2LSB && order != ELFDATA2MSB)) {
    fail_corrupt("its ELF header is damaged");
  }
  if (order == ELFDATA2MSB) {
    m_header.e_type = __builtin_bswap16(m_header.e_type);
    m_header.e_machine = __builtin_bswap16(m_header.e_machine);
  }
  m_decodable = file_class == ELFCLASS64 && order == ELFDATA2LSB;
  if (!m_decodable || !loadable()) {
    return;
  }

  if (m_header.e_phentsize != sizeof(Elf64_Phdr) || m_header.e_phnum > 256) {
    fail_corrupt("its program headers are damaged");
  }
  const auto table = source.read(m_header.e_phoff, m_header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const auto& entry = m_segments.emplace_back(load<Elf64_Phdr>(table, at));
    if (entry.p_type == PT_LOAD && entry.p_filesz > 0 &&
        !within(entry.p_offset, entry.p_filesz, source.size())) {
      fail_corrupt("it is cut short: a segment runs past its end");
    }
  }
}

bool ElfLayout::loadable() const {
  return (m_header.e_type == ET_DYN || m_header.e_type == ET_EXEC) && !is_gpu(m_header);
}

bool ElfLayout::has_dynamic_segment() const {
  const auto* dynamic = segment(PT_DYNAMIC);
  return dynamic != nullptr && dynamic->p_filesz > 0;
}

const Elf64_Phdr* ElfLayout::segment(uint32_t type) const {
  const auto found = std::ranges::find(m_segments, type, &Elf64_Phdr::p_type);
  return found == m_segments.end() ? nullptr : &*found;
}

Extent ElfLayout::locate(uint64_t address) const {
  // Where segments overlap, as after patchelf, the later mapping covers the earlier.
  for (const auto& entry : m_segments | std::views::reverse) {
    if (entry.p_type == PT_LOAD && address >= entry.p_vaddr &&
        address - entry.p_vaddr < entry.p_filesz) {
      return {entry.p_offset + (address - entry.p_vaddr),
              entry.p_filesz - (address - entry.p_vaddr)};
    }
  }
  fail_corrupt("one of its tables lies outside its segments");
}

Linkage ElfLayout::linkage(ByteSource& source) const {
  Linkage result{.machine = machine_name(m_header), .program = m_header.e_type == ET_EXEC};
  if (const auto* path = segment(PT_INTERP);
      path != nullptr && path->p_filesz < 4096 &&
      within(path->p_offset, path->p_filesz, source.size())) {
    result.interpreter =
        cut(source.read(path->p_offset, path->p_filesz), std::string_view("\0", 1)).first;
  }
  // Without the header, x86-64 defaults to an executable stack and AArch64 does not.
  const auto* stack = segment(PT_GNU_STACK);
  result.exec_stack = stack != nullptr ? (stack->p_flags & PF_X) != 0
                                       : m_decodable && m_header.e_machine == EM_X86_64;
  // An object file, or a library's separate debugging information. GPU code is only passed over.
  result.damaged = m_decodable && !is_gpu(m_header) && !result.program && !has_dynamic_segment();
  result.largest_page = largest_page(m_segments);
  result.isa_level = m_header.e_machine == EM_X86_64 ? isa_level(m_segments, source) : 0;
  return result;
}

Sections ElfLayout::sections(ByteSource& source) const {
  const uint64_t size = m_header.e_shnum * sizeof(Elf64_Shdr);
  if (m_header.e_shentsize != sizeof(Elf64_Shdr) || m_header.e_shstrndx >= m_header.e_shnum ||
      !within(m_header.e_shoff, size, source.size())) {
    return {};
  }
  const auto table = source.read(m_header.e_shoff, size);
  const auto strings = load<Elf64_Shdr>(table, m_header.e_shstrndx * sizeof(Elf64_Shdr));
  if (strings.sh_size > 8 * k_mib || !within(strings.sh_offset, strings.sh_size, source.size())) {
    return {};
  }
  const auto names = source.read(strings.sh_offset, strings.sh_size) + '\0';
  Sections result;
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Shdr)) {
    const auto section = load<Elf64_Shdr>(table, at);
    if (section.sh_name < names.size() && section.sh_type != SHT_NOBITS &&
        within(section.sh_offset, section.sh_size, source.size())) {
      result.emplace(
          cut(std::string_view(names).substr(section.sh_name, 64), std::string_view("\0", 1)).first,
          Extent{section.sh_offset, section.sh_size});
    }
  }
  return result;
}

}  // namespace whlfit
