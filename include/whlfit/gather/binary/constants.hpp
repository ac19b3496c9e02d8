// Searching the part of a library that holds its strings.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <functional>
#include <string_view>

namespace whlfit {

Extent constants_of(const ElfLayout& layout, const Sections& sections);

/// Tries `test` on the pieces of a range, and on the seams between them, until it passes.
bool any_piece(ByteSource& source, Extent range, const std::function<bool(std::string_view)>& test);

/// Does nothing where the file is damaged, or only its facts are at hand.
void with_installed_constants(const Binary& binary,
                              const std::function<void(ByteSource&, Extent)>& search);

}  // namespace whlfit
