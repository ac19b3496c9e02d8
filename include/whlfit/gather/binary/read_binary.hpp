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

/// Reads the tables at the start of a library. Nothing where they do not settle its symbols.
std::optional<Binary> read_binary_head(ByteSource& source, const std::string& path);
/// Goes on from there to the first fat binary, as a sample of its GPU code.
void sample_gpu_code(ByteSource& source, Binary& binary);

/// Whether a file is named like a shared library.
bool has_library_name(std::string_view path);
bool is_python_module(const Library& library, std::string_view path);
/// Whether a module imports NumPy's C interface the way that only NumPy 1 allows.
bool is_for_numpy1_only(const Library& library, ByteSource& source);

}  // namespace whlfit
