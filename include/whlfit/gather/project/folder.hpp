// What a project's folder says of itself, with nothing in it run.
#pragma once

#include "whlfit/pep/metadata.hpp"

#include <string>

namespace whlfit {

/// Its name, version and Pythons, as far as they are written out. The requirements are only those
/// of its extras.
Metadata project_in(const std::string& folder);

}  // namespace whlfit
