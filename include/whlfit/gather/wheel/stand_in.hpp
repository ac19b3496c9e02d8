// A wheel that holds only metadata. By one, an installer can resolve around a package without
// fetching or building it.

#pragma once

#include "whlfit/pep/metadata.hpp"

#include <string>

namespace whlfit {

/// Returns its path. Lines that do not parse are left out.
std::string write_stand_in_wheel(const Metadata& metadata, const std::string& folder);

}  // namespace whlfit
