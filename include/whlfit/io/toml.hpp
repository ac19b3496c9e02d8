#pragma once

#include "whlfit/base/json.hpp"

#include <string>

namespace whlfit {

/// A TOML file, seen as the JSON document of the same shape.
JsonView read_toml(const std::string& path);

}  // namespace whlfit
