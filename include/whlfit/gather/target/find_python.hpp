#pragma once

#include "whlfit/model/fact.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// An interpreter, and why it is the one.
struct FoundPython {
  std::string executable;
  Origin origin = Origin::none;
};

/// Looks where uv does: `given` (an interpreter, a name or an environment's folder), VIRTUAL_ENV,
/// a conda environment other than base, the nearest .venv, then PATH. Throws where the first of
/// these that is named has no Python that works.
std::optional<FoundPython> find_python(const std::string& given);

}  // namespace whlfit
