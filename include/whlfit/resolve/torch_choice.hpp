#pragma once

#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/model/environment.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Every known build that runs on the target's Python, glibc, driver and GPUs: the newest release
/// first, and within a release PyPI's build, then the newest CUDA.
std::vector<Torch> suitable_torches(const Environment& target);

/// The torch that a requirements file or the command line pins, unless the installed one satisfies
/// the pin. Failing that, and with none installed, the one in the project's uv.lock.
Environment with_pinned_torch(Environment target, const RequirementsFile& requirements);

/// All that the lines and constraints ask of a project's version.
Specifier asked_of(const std::string& project, const RequirementsFile& requirements,
                   const Environment& target);

}  // namespace whlfit
