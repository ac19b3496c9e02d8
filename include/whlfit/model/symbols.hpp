// What a symbol's name tells by itself. Which names are torch's is in the rules.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// The name itself where it is not a C++ name, or would grow beyond reason.
std::string demangle(const std::string& symbol);
/// Demangled, with the standard library's long spellings made short.
std::string signature_of(const std::string& symbol);
/// A C++ name from its first namespace or class on, as "3c104cuda9SetDeviceEi". Empty for a C name.
std::string_view first_name(std::string_view symbol);
/// The start of a mangled name that all overloads of the function share; empty where unclear.
std::string overload_prefix(std::string_view symbol);
/// Of `names`, the one that is most like `symbol`; empty where there are none.
std::string most_alike(const std::string& symbol, const Strings& names);

bool is_python_symbol(std::string_view symbol);
/// Nothing where the name does not involve std::string.
std::optional<StringAbi> string_abi_of(const std::string& symbol);

}  // namespace whlfit
