// Which of a package's libraries must load for the package to work.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct Role {
  enum class Kind : uint8_t {
    required,      ///< A Python module, a torch extension, or named in the package's code.
    dependency,    ///< Needed by a sibling, and so required if that is.
    variant,       ///< One of a family of which the package picks one that loads.
    optional,      ///< The rules say so, or it is a variant for another CUDA or Python.
    unreferenced,  ///< Nothing is seen to use it: a plug-in, if the package has other libraries.
    program,       ///< Not loaded into Python at all.
  };

  Kind kind = Kind::required;
  std::string family;
};

/// One role for each of `facts.binaries`. A target without Python or torch picks no variant.
std::vector<Role> assign_roles(const WheelFacts& facts, const Environment& target);

/// "cp312" for `_C.cpython-312-x86_64-linux-gnu.so`; empty for a module that any Python finds.
std::string module_abi(std::string_view path);

}  // namespace whlfit
