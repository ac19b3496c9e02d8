#include "whlfit/gather/binary/numpy_marks.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/mapped_library.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

/// The messages of import_array(). Late releases of NumPy 1 lack the second.
constexpr std::array<std::string_view, 2> k_import_messages{"_ARRAY_API is not PyCapsule object",
                                                            "_ARRAY_API not found"};
/// In both. A search looks for its first letter, so that should be a rare one.
constexpr std::string_view k_part_of_messages = "Y_API ";
/// "numpy._core" alone would not do: pybind11 2.12 has it whichever NumPy's headers were used.
constexpr std::string_view k_numpy2_mark = "numpy._core._multiarray_umath";
constexpr uint64_t k_search_step = 256 * k_kib;
constexpr size_t k_search_overlap = 256;

bool holds_import_message(std::string_view bytes) {
  const auto holds = [&](std::string_view part) { return contains(bytes, part); };
  return holds(k_part_of_messages) && std::ranges::any_of(k_import_messages, holds);
}

bool holds_numpy2_mark(std::string_view bytes) {
  return contains(bytes, k_numpy2_mark);
}

/// Tries `test` on the pieces of a range, and on the seams between them, until it passes.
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

Binary::Numpy numpy_by_symbols(const Binary& binary) {
  return binary.elf->refers_to("PyCapsule_GetPointer") ? Binary::Numpy::unread : Binary::Numpy::any;
}

Extent constants_of(const ElfLayout& layout, const Sections& sections) {
  const auto rodata = sections.find(".rodata");
  return rodata != sections.end() ? rodata->second : read_only_part(layout);
}

Binary::Numpy read_numpy(ByteSource& source, Extent constants) {
  // NumPy 2's mark nearly always lies beside the messages, which spares a second pass.
  bool is_mark_beside = false;
  const auto imports_numpy = [&](std::string_view bytes) {
    const bool found = holds_import_message(bytes);
    is_mark_beside = found && holds_numpy2_mark(bytes);
    return found;
  };
  const bool only_1 = any_piece(source, constants, imports_numpy) && !is_mark_beside &&
                      !any_piece(source, constants, holds_numpy2_mark);
  return only_1 ? Binary::Numpy::only_1 : Binary::Numpy::any;
}

Binary::Numpy read_installed_numpy(const Binary& binary) {
  try {
    if (numpy_by_symbols(binary) == Binary::Numpy::any) {
      return Binary::Numpy::any;
    }
    const auto* file = dynamic_cast<const MappedLibrary*>(binary.elf.get());
    if (file == nullptr) {
      return Binary::Numpy::unread;
    }
    MemorySource source(file->bytes());
    const ElfLayout layout(source);
    return read_numpy(source, constants_of(layout, layout.sections(source)));
  } catch (const Error&) {
    return Binary::Numpy::unread;
  }
}

}  // namespace whlfit
