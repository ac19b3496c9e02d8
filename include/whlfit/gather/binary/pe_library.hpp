// What a DLL imports and exports.
//
// LIEF decodes the imports. It copies all that it is given and follows any offset, so the table is
// measured first, and LIEF gets only the pages that it lies in. The exports are only names.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/model/library.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// Throws a corrupt Error for damaged tables. Delayed imports are left out, since they cannot stop
/// a DLL from loading.
LibraryPtr read_pe_library(const PeLayout& layout, ByteSource& source, std::string_view path);

/// An installed one. Null where there is no such file, and marked `damaged` where it is not sound.
LibraryPtr open_pe_library(const std::string& path);

}  // namespace whlfit
