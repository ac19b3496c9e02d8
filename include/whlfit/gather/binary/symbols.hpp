// What a symbol's name tells.

#pragma once

#include "whlfit/model/library.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// The name itself where it is not a C++ name, or would grow beyond reason.
std::string demangle(const std::string& symbol);
/// Demangled, with the standard library's long spellings made short.
std::string signature_of(const std::string& symbol);
/// The start of a mangled name that all overloads of the function share; empty where unclear.
std::string overload_prefix(std::string_view symbol);

bool is_torch_symbol(std::string_view symbol);
/// Part of the C interface that torch keeps stable across releases.
bool is_stable_torch_symbol(std::string_view symbol);
bool is_python_symbol(std::string_view symbol);
bool is_torch_library(std::string_view file_name);

/// Which std::string a name was compiled with; nothing where it does not involve one.
std::optional<bool> cxx11_abi_of(const std::string& symbol);
/// By its torch symbols where they tell, else by the rest.
std::optional<bool> cxx11_abi_of(const std::vector<Import>& imports);

}  // namespace whlfit
