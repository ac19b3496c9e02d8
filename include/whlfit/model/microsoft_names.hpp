// C++ names as Microsoft's compiler mangles them.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

inline bool is_microsoft_name(std::string_view symbol) {
  return symbol.starts_with('?');
}

/// The namespace or class that all its other names are in, as far as that shows without demangling.
std::string outermost_name(std::string_view symbol);

enum class Spelling : uint8_t {
  whole,  ///< As llvm-undname prints it.
  brief,  ///< Its name and parameters, as people write them.
};

/// The name itself where it is not valid, or would grow beyond reason.
std::string demangle_microsoft(std::string_view symbol, Spelling spelling);

}  // namespace whlfit
