// Which of a package's libraries its import opens, and how surely. Whether they open is the
// loader's question.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

enum class Role : uint8_t {
  required,      ///< A Python module, a torch extension, or named in the package's code.
  dependency,    ///< Needed by a sibling, and so required if that is.
  variant,       ///< One of a family of which the package picks one that loads.
  optional,      ///< The rules say so, or it is a variant for another CUDA or Python.
  unreferenced,  ///< Nothing is seen to use it: a plug-in, if the package has other libraries.
  program,       ///< Not loaded into Python at all.
};

struct LoadStep {
  const Binary* binary = nullptr;
  Role role = Role::required;
  std::string family;  ///< Its path with the version-like parts blanked.
};

using LoadPlan = std::vector<LoadStep>;

/// One step for each of the binaries, in their order. A target without Python or torch picks no
/// variant.
LoadPlan plan_loading(const WheelFacts& facts, const Environment& target, const Knowledge& rules);

/// "cp312" for `_C.cpython-312-x86_64-linux-gnu.so`; empty for a module that any Python finds.
std::string module_abi(std::string_view path);

}  // namespace whlfit
