// Whether a library was built for NumPy 1 alone, and so cannot import NumPy 2.
//
// NumPy's headers compile import_array() into each library that uses its C interface. That is
// mostly an extension module, but pyarrow and torch keep it in a library that their module needs.
// The function calls PyCapsule_GetPointer, and Cython's modules PyTraceBack_Here, so the symbol
// table clears most libraries. For the rest its strings decide: its messages show that it is there,
// and only NumPy 2's tries numpy._core.

#pragma once

#include "whlfit/model/wheel_facts.hpp"

#include <array>
#include <string_view>

namespace whlfit {

/// Each string that is searched for has one of these in it.
constexpr std::array<std::string_view, 2> k_numpy_anchors{"Y_API ", "multiarray"};

/// `any` where its symbols show that it has no import_array(), and else `unread`.
/// `binary.library` must be set, here and for an installed file.
Binary::Numpy numpy_by_symbols(const Binary& binary);

/// For a library whose symbols do not decide. Never `unread`.
Binary::Numpy read_numpy(const Binary& binary, ByteSource& source, Extent constants);

/// Does not throw: `unread` where the file is damaged, or only its facts are at hand.
Binary::Numpy read_installed_numpy(const Binary& binary);

/// Whether an installed module imports the C interface of any NumPy.
bool imports_numpy(const Binary& binary);

}  // namespace whlfit
