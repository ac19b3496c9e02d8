// A complete set as the text of a lock file. Both pip and uv install either form.

#pragma once

#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

/// `folder` is the one that the paths of local projects start from.
std::string lock_text(const LockReport& report, const std::string& folder);

}  // namespace whlfit
