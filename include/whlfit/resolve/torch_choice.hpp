#pragma once

#include "whlfit/model/target.hpp"
#include "whlfit/pep/requirements_file.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Every known build that runs on the target's Python, glibc, driver and GPUs: the newest release
/// first, and within a release PyPI's build, then the newest CUDA.
std::vector<Torch> suitable_torches(const Target& target);

/// The torch that a requirements file or the command line pins, unless the installed one satisfies
/// the pin. Failing that, and with none installed, the one in the project's uv.lock.
Target with_pinned_torch(Target target, const RequirementsFile& requirements);

/// All that the lines and constraints ask of a project's version.
Specifier asked_of(const std::string& project, const RequirementsFile& requirements,
                   const Target& target);

}  // namespace whlfit
