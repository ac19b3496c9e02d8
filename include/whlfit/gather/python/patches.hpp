#pragma once

#include "whlfit/gather/python/statements.hpp"
#include "whlfit/model/python_code.hpp"

#include <span>

namespace whlfit {

/// Anywhere in one file, whether or not its import runs that.
Patches patches_in(std::span<const PythonStatement> statements);

}  // namespace whlfit
