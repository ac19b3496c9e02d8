// Turns an ELF file in a wheel into a Binary, from all of it or from its start.
//
// A head read has two steps, so that a remote wheel's budget goes to every library's symbols first:
// read_binary_head, and later sample_gpu_code. All throw a corrupt Error for a damaged file, and
// pass on what the source throws.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// Reads all of an ELF file, in one pass and a few short jumps back. Nothing where it is not a
/// host's library or program.
std::optional<Binary> read_binary(ByteSource& source, const std::string& path);

/// Reads the tables at the start of a library. Nothing where they do not settle its symbols, or
/// whether it is a program. The dynamic segment is not seen, so `no_dlopen` is false, and filters
/// and auxiliaries are among `needed`.
std::optional<Binary> read_binary_head(ByteSource& source, const std::string& path);

/// Goes on from there to the first fat binary, as a sample of its GPU code, and settles `numpy` on
/// the way where it can. In a library with no GPU code this passes the dynamic segment. Where that
/// has flags or filters that a head cannot show, `binary` is replaced by a whole read.
void sample_gpu_code(ByteSource& source, Binary& binary);

/// Whether it exports the function that Python calls to import a file of this name.
bool is_python_module(const Library& library, std::string_view path);

}  // namespace whlfit
