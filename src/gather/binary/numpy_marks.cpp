#include "whlfit/gather/binary/numpy_marks.hpp"

#include "whlfit/io/file.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

/// The messages of import_array(), and how both start. Late releases of NumPy 1 lack the second.
constexpr std::string_view k_import_message_start = "_ARRAY_API ";
constexpr std::array<std::string_view, 2> k_import_messages{"_ARRAY_API is not PyCapsule object",
                                                            "_ARRAY_API not found"};
/// "numpy._core" alone would not do: pybind11 2.12 has it whichever NumPy's headers were used.
constexpr std::string_view k_numpy2_mark = "numpy._core._multiarray_umath";
constexpr uint64_t k_search_step = 256 * k_kib;
constexpr size_t k_search_overlap = 256;

bool holds_bytes(std::string_view bytes, std::string_view part) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), part.data(), part.size()) != nullptr;
}

/// Most bytes hold neither message, and one search shows that.
bool holds_import_message(std::string_view bytes) {
  const auto holds = [&](std::string_view part) { return holds_bytes(bytes, part); };
  return holds(k_import_message_start) && std::ranges::any_of(k_import_messages, holds);
}

bool holds_numpy2_mark(std::string_view bytes) {
  return holds_bytes(bytes, k_numpy2_mark);
}

/// Tries `test` on overlapping pieces of a range, until it passes.
bool any_piece(ByteSource& source, Extent range, bool (*test)(std::string_view)) {
  for (uint64_t at = 0; at < range.size; at += k_search_step) {
    const uint64_t count = std::min(range.size - at, k_search_step + k_search_overlap);
    // A mapped file gives the piece with no copy.
    const auto piece = source.chunk(range.offset + at, count).substr(0, count);
    if (piece.size() == count ? test(piece) : test(source.read(range.offset + at, count))) {
      return true;
    }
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

/// Empty unless the linker has kept the code apart, which a first segment without code shows.
Extent code_alone(const ElfLayout& layout) {
  const auto& segments = layout.segments();
  const auto code = std::ranges::find_if(segments, [](const auto& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
  });
  return code == segments.end() || code->p_offset == 0 ? Extent()
                                                       : Extent{code->p_offset, code->p_filesz};
}

}  // namespace

Binary::Numpy numpy_by_symbols(const Binary& binary) {
  const auto& imports = binary.elf->imports();
  const bool may_import_numpy =
      std::ranges::find(imports, "PyCapsule_GetPointer", &Import::name) != imports.end();
  return may_import_numpy ? Binary::Numpy::unread : Binary::Numpy::any;
}

Binary::Numpy read_numpy(const Binary& binary, const ElfLayout& layout,
                         const std::map<std::string, Extent>& sections, ByteSource& source) {
  if (numpy_by_symbols(binary) == Binary::Numpy::any) {
    return Binary::Numpy::any;
  }
  const auto rodata = sections.find(".rodata");
  const Extent constants = rodata != sections.end() ? rodata->second : read_only_part(layout);
  const bool only_1 = any_piece(source, constants, holds_import_message) &&
                      !any_piece(source, constants, holds_numpy2_mark);
  return only_1 ? Binary::Numpy::only_1 : Binary::Numpy::any;
}

Binary::Numpy read_installed_numpy(const Binary& binary, const std::string& path) {
  try {
    if (numpy_by_symbols(binary) == Binary::Numpy::any) {
      return Binary::Numpy::any;
    }
    const auto file = MappedFile::open(path);
    if (!file) {
      return Binary::Numpy::unread;
    }
    MemorySource source(file->bytes());
    const ElfLayout layout(source);
    return read_numpy(binary, layout, layout.sections(source), source);
  } catch (const Error&) {
    return Binary::Numpy::unread;
  }
}

NumpyWatcher::NumpyWatcher(ByteSource& source, const ElfLayout& layout,
                           std::string_view module_name)
    : m_source(source),
      m_constants(read_only_part(layout)),
      m_code(code_alone(layout)),
      m_name('\0' + std::string(module_name) + '\0') {}

std::string_view NumpyWatcher::chunk(uint64_t offset, uint64_t wanted) {
  const auto bytes = m_source.chunk(offset, wanted).substr(0, k_search_step);
  const uint64_t from = std::max(offset, m_searched);
  const uint64_t to = std::min(offset + bytes.size(), m_constants.size);
  if (from >= to ||
      (from >= m_code.offset && within(from - m_code.offset, to - from, m_code.size))) {
    return bytes;
  }
  const auto fresh = bytes.substr(from - offset, to - from);
  if (from != m_searched) {
    m_tail.clear();
  }
  search(m_tail + std::string(fresh.substr(0, k_search_overlap)));
  search(fresh);
  m_tail += fresh.substr(fresh.size() - std::min(fresh.size(), k_search_overlap));
  m_tail.erase(0, m_tail.size() - std::min(m_tail.size(), k_search_overlap));
  m_searched = to;
  return bytes;
}

void NumpyWatcher::search(std::string_view bytes) {
  if (m_saw_numpy2) {
    return;
  }
  m_saw_numpy2 = holds_numpy2_mark(bytes);
  m_saw_import = m_saw_import || holds_import_message(bytes);
  m_saw_name = m_saw_name || holds_bytes(bytes, m_name);
}

Binary::Numpy NumpyWatcher::result() const {
  if (m_saw_numpy2) {
    return Binary::Numpy::any;
  }
  if (m_saw_import) {
    return Binary::Numpy::only_1;
  }
  // The reader stops at GPU code, which most linkers put after .rodata. Linkers pool a library's
  // strings, and a module's name is one of them, so having seen it shows that the pool was passed.
  const bool saw_strings = m_searched == m_constants.size || m_saw_name;
  return saw_strings ? Binary::Numpy::any : Binary::Numpy::unread;
}

}  // namespace whlfit
