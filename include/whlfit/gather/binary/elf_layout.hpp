// The headers of an ELF file: what it is for, and where its parts lie.
//
// They are at its start, so what they tell is exact however little of a library is read.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/library.hpp"

#include <elf.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

using Sections = std::map<std::string, Extent>;

/// The ELF header and program headers. Files that are not 64-bit little-endian are only named.
class ElfLayout {
 public:
  static bool is_elf(std::string_view start) { return start.starts_with(ELFMAG); }

  /// Throws a corrupt Error where the headers are damaged or the file is cut short.
  explicit ElfLayout(ByteSource& source);

  bool decodable() const { return m_decodable; }
  /// A host's library or program, as opposed to an object file or GPU code.
  bool loadable() const;
  const Elf64_Ehdr& header() const { return m_header; }
  const std::vector<Elf64_Phdr>& segments() const { return m_segments; }
  /// The first of this type, or null.
  const Elf64_Phdr* segment(uint32_t type) const;
  bool has_dynamic_segment() const;
  /// From an address to the end of the segment that holds it. Throws where none does.
  Extent locate(uint64_t address) const;

  /// The parts of a Linkage that the headers, the notes and the interpreter's name give. patchelf
  /// may move the last two to the end of the file.
  Linkage linkage(ByteSource& source) const;
  /// By name. Empty where the section headers are stripped or damaged, which the loader forgives.
  Sections sections(ByteSource& source) const;

 private:
  Elf64_Ehdr m_header{};
  std::vector<Elf64_Phdr> m_segments;
  bool m_decodable = false;
};

}  // namespace whlfit
