#include "whlfit/gather/binary/parts.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/constants.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/fatbin.hpp"
#include "whlfit/gather/binary/hip_bundles.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <algorithm>
#include <cstdint>

namespace whlfit {
namespace {

constexpr const char* k_nvidia_section = ".nv_fatbin";
constexpr const char* k_amd_section = ".hip_fatbin";

}  // namespace

LibraryParts parts_of(const ElfLayout& layout, const Sections& sections, uint64_t file_size) {
  const auto named = [&](const char* name) {
    return sections.contains(name) ? sections.at(name) : Extent();
  };
  const bool has_kpack = sections.contains(".rocm_kpack_ref");
  // With no section headers, NVIDIA's containers may be anywhere.
  return {{constants_of(layout, sections),
           sections.empty() ? Extent{0, file_size} : named(k_nvidia_section),
           has_kpack ? Extent() : named(k_amd_section)},
          has_kpack};
}

LibraryParts parts_of(const PeLayout& layout) {
  const bool has_kpack = layout.section(".kpackrf").size > 0;
  return {{layout.section(".rdata"), layout.section(k_nvidia_section),
           has_kpack ? Extent() : layout.section(k_amd_section)},
          has_kpack};
}

AmdCode amd_code_in(const LibraryParts& parts, ByteSource& source) {
  return parts.has_kpack ? AmdCode{.is_elsewhere = true} : read_amd_code(source, parts.amd_code);
}

GpuCode read_gpu_code(ByteSource& source) {
  LibraryParts parts;
  if (PeLayout::is_pe(source.read(0, std::min<uint64_t>(source.size(), 2)))) {
    parts = parts_of(PeLayout(source));
  } else {
    const ElfLayout layout(source);
    parts = parts_of(layout, layout.sections(source), source.size());
  }
  auto code = gpu_code_in(find_containers(source, parts.gpu_code), parts.gpu_code, source);
  code.amd = amd_code_in(parts, source);
  return code;
}

}  // namespace whlfit
