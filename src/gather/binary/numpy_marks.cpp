#include "whlfit/gather/binary/numpy_marks.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/binary/constants.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace whlfit {

namespace {

/// The messages of import_array(). Late releases of NumPy 1 lack the second.
constexpr std::array<std::string_view, 2> k_import_messages{"_ARRAY_API is not PyCapsule object",
                                                            "_ARRAY_API not found"};
/// In both. A search looks for its first letter, so that should be a rare one.
constexpr std::string_view k_part_of_messages = k_numpy_anchors[0];
/// Cython keeps this from NumPy 1's declarations, and checks the sizes of NumPy's types.
constexpr std::string_view k_cython_message = "numpy.core.multiarray failed to import";
/// "numpy._core" alone would not do: pybind11 2.12 has it whichever NumPy's headers were used.
constexpr std::string_view k_numpy2_mark = "numpy._core._multiarray_umath";

bool may_be_cythons(const Binary& binary) {
  return binary.library->refers_to("PyTraceBack_Here");
}

bool holds_import_message(std::string_view bytes) {
  const auto holds = [&](std::string_view part) { return contains(bytes, part); };
  return holds(k_part_of_messages) && std::ranges::any_of(k_import_messages, holds);
}

bool holds_cython_message(std::string_view bytes) {
  return memmem(bytes.data(), bytes.size(), k_cython_message.data(), k_cython_message.size()) !=
         nullptr;
}

bool holds_numpy2_mark(std::string_view bytes) {
  return contains(bytes, k_numpy2_mark);
}

}  // namespace

Binary::Numpy numpy_by_symbols(const Binary& binary) {
  return binary.library->refers_to("PyCapsule_GetPointer") || may_be_cythons(binary)
             ? Binary::Numpy::unread
             : Binary::Numpy::any;
}

Binary::Numpy read_numpy(const Binary& binary, ByteSource& source, Extent constants) {
  const bool is_cythons = may_be_cythons(binary);
  // NumPy 2's mark nearly always lies beside the messages, which spares a second pass.
  bool is_mark_beside = false;
  const auto holds_message = [&](std::string_view bytes) {
    const bool found = holds_import_message(bytes) || (is_cythons && holds_cython_message(bytes));
    is_mark_beside = found && holds_numpy2_mark(bytes);
    return found;
  };
  const bool only_1 = any_piece(source, constants, holds_message) && !is_mark_beside &&
                      !any_piece(source, constants, holds_numpy2_mark);
  return only_1 ? Binary::Numpy::only_1 : Binary::Numpy::any;
}

Binary::Numpy read_installed_numpy(const Binary& binary) {
  auto numpy = numpy_by_symbols(binary);
  if (numpy == Binary::Numpy::unread) {
    with_installed_constants(binary, [&](ByteSource& source, Extent constants) {
      numpy = read_numpy(binary, source, constants);
    });
  }
  return numpy;
}

bool imports_numpy(const Binary& binary) {
  bool found = false;
  with_installed_constants(binary, [&](ByteSource& source, Extent constants) {
    found = any_piece(source, constants, holds_import_message);
  });
  return found;
}

}  // namespace whlfit
