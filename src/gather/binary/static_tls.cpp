#include "whlfit/gather/binary/static_tls.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>

namespace whlfit {

namespace {

constexpr uint64_t k_relocation_size = sizeof(Elf64_Rela);
constexpr uint64_t k_relocations_per_read = 2048;
/// R_AARCH64_TLS_TPREL, which old <elf.h> files name differently.
constexpr uint32_t k_aarch64_tprel = 1030;

/// The type of a relocation that holds an offset from the thread pointer. Nothing where the library
/// cannot need static storage, or its machine is not modelled.
std::optional<uint32_t> type_to_look_for(const ElfLayout& layout, const TablePlaces& places) {
  const auto* block = layout.segment(PT_TLS);
  if (block == nullptr || block->p_memsz == 0) {
    return std::nullopt;
  }
  // The flag spares reading megabytes of relocations. Only linkers for x86-64 always set it.
  if (layout.header().e_machine == EM_X86_64 && (places.value_of(DT_FLAGS) & DF_STATIC_TLS) != 0) {
    return R_X86_64_TPOFF64;
  }
  return layout.header().e_machine == EM_AARCH64 ? std::optional(k_aarch64_tprel) : std::nullopt;
}

uint64_t tls_block_size(const ElfLayout& layout) {
  const auto& block = *layout.segment(PT_TLS);
  // The limits keep this sum, and a sum over many libraries, from overflowing.
  const auto alignment = std::clamp<uint64_t>(block.p_align, 1, k_gib);
  return align_up(std::min(block.p_memsz, k_gib) + block.p_vaddr % alignment, alignment);
}

/// Symbol 0 stands for a variable that the library does not export.
bool is_own_symbol(uint64_t index, Extent symbols, ByteSource& source) {
  if (index == 0 || index >= symbols.size / sizeof(Elf64_Sym)) {
    return index == 0;
  }
  const auto symbol = source.read(symbols.offset + index * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
  return load<Elf64_Sym>(symbol, 0).st_shndx != SHN_UNDEF;
}

}  // namespace

uint64_t static_tls(const ElfLayout& layout, const TablePlaces& places, ByteSource& source) {
  const auto type = type_to_look_for(layout, places);
  const uint64_t count = places.value_of(DT_RELASZ) / k_relocation_size;
  if (!type || count == 0) {
    return 0;
  }
  const Extent table = layout.locate(places.value_of(DT_RELA));
  if (count * k_relocation_size > table.size) {
    fail_corrupt("its relocations run past the end of their segment");
  }
  std::set<uint64_t> variables;
  // Most relocations are relative ones, which the linker puts first and counts.
  for (uint64_t index = places.value_of(DT_RELACOUNT); index < count;
       index += k_relocations_per_read) {
    const auto entries =
        source.read(table.offset + index * k_relocation_size,
                    std::min(count - index, k_relocations_per_read) * k_relocation_size);
    for (size_t at = 0; at < entries.size(); at += k_relocation_size) {
      if (const auto info = load<Elf64_Rela>(entries, at).r_info; ELF64_R_TYPE(info) == *type) {
        variables.insert(std::min(ELF64_R_SYM(info), places.symbols.size / sizeof(Elf64_Sym)));
      }
    }
  }
  const auto is_own = [&](uint64_t index) { return is_own_symbol(index, places.symbols, source); };
  return std::ranges::any_of(variables, is_own) ? tls_block_size(layout) : 0;
}

}  // namespace whlfit
