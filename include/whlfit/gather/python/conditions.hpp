#pragma once

#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/platform.hpp"

#include <optional>

namespace whlfit {

/// Whether it holds while a module is imported on that system. Known only for tests of the
/// platform, of TYPE_CHECKING and of __name__, and what `and`, `or` and `not` make of them.
std::optional<bool> holds_on_import(PythonTokens condition, System system);

}  // namespace whlfit
