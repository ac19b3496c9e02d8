#include "whlfit/gather/binary/constants.hpp"

#include "whlfit/base/error.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint64_t k_search_step = 256 * k_kib;
constexpr size_t k_search_overlap = 256;

/// From the start of the file to the end of its last read-only segment. .rodata lies within.
Extent read_only_part(const ElfLayout& layout) {
  Extent part;
  for (const auto& segment : layout.segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0 && segment.p_filesz > 0) {
      part.size = std::max(part.size, segment.p_offset + segment.p_filesz);
    }
  }
  return part;
}

}  // namespace

Extent constants_of(const ElfLayout& layout, const Sections& sections) {
  const auto rodata = sections.find(".rodata");
  return rodata != sections.end() ? rodata->second : read_only_part(layout);
}

bool any_piece(ByteSource& source, Extent range,
               const std::function<bool(std::string_view)>& test) {
  std::string seam;
  for (uint64_t at = range.offset; at < range.end();) {
    const uint64_t most = std::min(range.end() - at, k_search_step);
    const auto piece = source.chunk(at, most).substr(0, most);
    seam += piece.substr(0, k_search_overlap);
    if (test(piece) || test(seam)) {
      return true;
    }
    const std::string_view last = piece.size() < k_search_overlap ? seam : piece;
    seam = std::string(last.substr(last.size() - std::min(last.size(), k_search_overlap)));
    at += piece.size();
  }
  return false;
}

void with_installed_constants(const Binary& binary,
                              const std::function<void(ByteSource&, Extent)>& search) {
  try {
    MemorySource source(binary.library ? binary.library->constants() : "");
    search(source, {0, source.size()});
  } catch (const Error&) {
    return;
  }
}

}  // namespace whlfit
