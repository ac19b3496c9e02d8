#pragma once

#include "whlfit/base/text.hpp"

namespace whlfit {

/// `ignore` under [tool.whlfit] in the nearest pyproject.toml. Throws an unreadable Error where
/// that table is wrong.
Strings packages_ignored_by_project();

}  // namespace whlfit
