#include "whlfit/gather/binary/elf_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint16_t k_machine_cuda = 190;
constexpr uint16_t k_machine_amdgpu = 224;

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
  return (m_header.e_type == ET_DYN || m_header.e_type == ET_EXEC) &&
         m_header.e_machine != k_machine_cuda && m_header.e_machine != k_machine_amdgpu;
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
  return result;
}

std::map<std::string, Extent> ElfLayout::sections(ByteSource& source) const {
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
  std::map<std::string, Extent> result;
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
