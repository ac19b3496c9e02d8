#include "whlfit/gather/binary/static_tls.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint64_t k_relocation_size = sizeof(Elf64_Rela);
constexpr uint64_t k_relocations_per_read = 2048;
constexpr uint64_t k_most_head_relocations = 4 * k_mib / k_relocation_size;
constexpr uint64_t k_highest_relocation_type = 2047;
/// R_AARCH64_TLS_TPREL, which old <elf.h> files name differently.
constexpr uint32_t k_aarch64_tprel = 1030;

struct RelocationTypes {
  uint32_t thread_offset;
  uint32_t global_data;
  uint32_t jump_slot;
};

/// Nothing where the library cannot need static storage, or its machine is not modelled.
std::optional<RelocationTypes> types_to_look_for(const ElfLayout& layout) {
  const auto* block = layout.segment(PT_TLS);
  if (block == nullptr || block->p_memsz == 0) {
    return std::nullopt;
  }
  switch (layout.header().e_machine) {
    case EM_X86_64:
      return RelocationTypes{R_X86_64_TPOFF64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT};
    case EM_AARCH64:
      return RelocationTypes{k_aarch64_tprel, R_AARCH64_GLOB_DAT, R_AARCH64_JUMP_SLOT};
    default:
      return std::nullopt;
  }
}

uint64_t tls_block_size(const ElfLayout& layout) {
  const auto& block = *layout.segment(PT_TLS);
  // The limits keep this sum, and a sum over many libraries, from overflowing.
  const auto alignment = std::clamp<uint64_t>(block.p_align, 1, k_gib);
  return align_up(std::min(block.p_memsz, k_gib) + block.p_vaddr % alignment, alignment);
}

/// Symbol 0 stands for a variable that the library does not export.
bool is_own_symbol(uint64_t index, const DynamicTables& tables) {
  return index == 0 ||
         (index < tables.symbol_count() && tables.symbol(index).st_shndx != SHN_UNDEF);
}

bool needs_static_block(const Elf64_Rela& entry, const RelocationTypes& types,
                        const DynamicTables& tables) {
  return ELF64_R_TYPE(entry.r_info) == types.thread_offset &&
         is_own_symbol(ELF64_R_SYM(entry.r_info), tables);
}

bool is_relocation(const Elf64_Rela& entry, const ElfLayout& layout, const DynamicTables& tables) {
  const auto holds_target = [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && entry.r_offset >= segment.p_vaddr &&
           entry.r_offset - segment.p_vaddr < segment.p_memsz;
  };
  return ELF64_R_TYPE(entry.r_info) <= k_highest_relocation_type &&
         ELF64_R_SYM(entry.r_info) < tables.symbol_count() &&
         std::ranges::any_of(layout.segments(), holds_target);
}

}  // namespace

uint64_t static_tls(const ElfLayout& layout, const DynamicTables& tables, ByteSource& source) {
  const auto types = types_to_look_for(layout);
  const uint64_t count = tables.value_of(DT_RELASZ) / k_relocation_size;
  if (!types || count == 0) {
    return 0;
  }
  const Extent table = layout.locate(tables.value_of(DT_RELA));
  if (count * k_relocation_size > table.size) {
    fail_corrupt("its relocations run past the end of their segment");
  }
  // Most relocations are relative ones, which the linker puts first and counts.
  for (uint64_t index = tables.value_of(DT_RELACOUNT); index < count;
       index += k_relocations_per_read) {
    const auto entries =
        source.read(table.offset + index * k_relocation_size,
                    std::min(count - index, k_relocations_per_read) * k_relocation_size);
    for (size_t at = 0; at < entries.size(); at += k_relocation_size) {
      if (needs_static_block(load<Elf64_Rela>(entries, at), *types, tables)) {
        return tls_block_size(layout);
      }
    }
  }
  return 0;
}

bool may_need_static_tls(const ElfLayout& layout, const DynamicTables& tables) {
  return layout.header().e_machine != EM_X86_64 || (tables.value_of(DT_FLAGS) & DF_STATIC_TLS) != 0;
}

std::optional<uint64_t> static_tls_from_head(const ElfLayout& layout, const DynamicTables& tables,
                                             std::string_view head, uint64_t tables_end,
                                             ByteSource& source) {
  const auto types = types_to_look_for(layout);
  if (!types) {
    return 0;
  }
  // Going back in a deflated source would inflate it again, so what was read is used first.
  const uint64_t start = std::min<uint64_t>(align_up(tables_end, 8), head.size());
  std::string entries(head.substr(start));
  // The C runtime gives every library a GLOB_DAT entry, which shows that this is the right table.
  bool table_found = false;
  for (uint64_t index = 0; index < k_most_head_relocations; ++index) {
    const uint64_t at = index * k_relocation_size;
    if (!within(start + at, k_relocation_size, source.size())) {
      break;
    }
    if (!within(at, k_relocation_size, entries.size())) {
      const uint64_t have = start + entries.size();
      entries += source.read(
          have, std::min(source.size() - have, k_relocations_per_read * k_relocation_size));
    }
    const auto entry = load<Elf64_Rela>(entries, at);
    const auto type = ELF64_R_TYPE(entry.r_info);
    if (entry.r_info == 0 && entry.r_offset == 0) {
      continue;  // A slot that the linker set aside and did not need.
    }
    if (type == types->jump_slot || !is_relocation(entry, layout, tables)) {
      return table_found ? std::optional<uint64_t>(0) : std::nullopt;
    }
    if (needs_static_block(entry, *types, tables)) {
      return tls_block_size(layout);
    }
    table_found = table_found || type == types->global_data;
  }
  return std::nullopt;
}

}  // namespace whlfit
