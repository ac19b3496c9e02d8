// Turns an ELF file or a DLL into a Binary. Each function throws a corrupt Error for a damaged
// file, and passes on what the source throws.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/binary/elf_layout.hpp"
#include "whlfit/gather/binary/pe_layout.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// Reads all of it, in one pass and a few short jumps back. Nothing where it is not a
/// host's library or program. Damage to its GPU code alone is noted, and not thrown.
std::optional<Binary> read_binary(ByteSource& source, const std::string& path);

/// All that the loader looks at, which lies at the two ends of a file. Its GPU code is left unread,
/// and so is its use of NumPy where its symbols do not decide that. `layout` must be loadable.
Binary read_link_facts(const ElfLayout& layout, ByteSource& source, const std::string& path);

/// A DLL has all that before its GPU code.
Binary read_link_facts(const PeLayout& layout, ByteSource& source, const std::string& path);

/// Whether it exports the function that Python calls to import a file of this name.
bool is_python_module(const Library& library, std::string_view path);

}  // namespace whlfit
