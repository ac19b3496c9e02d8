// conda's environment.yml: its Python, its torch, and its pip section.

#pragma once

#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/pep/specifier.hpp"

#include <string>

namespace whlfit {

Specifier python_of_conda_file(const std::string& path);

/// Of conda's own packages, only torch and those that follow it become lines.
void read_conda_file(const std::string& path, RequirementsFile& into);

}  // namespace whlfit
