#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace whlfit {

using MarkerEnvironment = std::map<std::string, std::string, std::less<>>;

/// Evaluates a PEP 508 marker. The empty marker is true, and a variable that the environment lacks
/// is the empty string. Throws an Error where the marker is malformed.
bool evaluate_marker(std::string_view marker, const MarkerEnvironment& environment);

}  // namespace whlfit
