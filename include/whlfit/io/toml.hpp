#pragma once

#include "whlfit/base/json.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// A TOML file, seen as the JSON document of the same shape.
JsonView read_toml(const std::string& path);
/// `path` is for the errors.
JsonView parse_toml(std::string_view text, const std::string& path);

}  // namespace whlfit
