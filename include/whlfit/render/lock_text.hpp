// A complete set as the text of a lock file. Both pip and uv install either form.

#pragma once

#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

/// For a URL in a requirements file, where an installer would put a secret in place of `${NAME}`.
std::string without_variables(const std::string& url);

/// `folder` is the one that the paths of local projects start from.
std::string lock_text(const LockReport& report, const std::string& folder);

}  // namespace whlfit
