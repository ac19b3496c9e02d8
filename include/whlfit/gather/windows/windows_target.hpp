// A Windows Python on a mounted disk: a venv, a conda environment, an installed or an embedded one.
// It is read, and never run.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <string_view>

namespace whlfit {

bool is_windows_program(std::string_view path);

/// Its Python, its processor and what its loader starts with. Packages and torch are left to the
/// caller. Throws an unreadable Error where that Python cannot start.
Environment windows_target(const std::string& executable, Origin origin, const Knowledge& rules);

}  // namespace whlfit
