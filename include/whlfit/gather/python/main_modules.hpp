#pragma once

#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <string>

namespace whlfit {

/// From dotted name to file.
using ModuleFiles = std::map<std::string, std::string>;

/// Those of a package's modules that people import: the outermost, and of them those that are named
/// like it where there are any. A namespace stands for the packages in it.
ModuleFiles main_modules_among(const ModuleFiles& modules, const std::string& package,
                               const Knowledge& rules);

}  // namespace whlfit
