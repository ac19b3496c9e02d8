// Whether a lock file still says what its project asks for.
#pragma once

#include "whlfit/app/project/job.hpp"

#include <string>

namespace whlfit {

/// A package over which `uv sync` would lock again. `own` has the lines of the lock's project.
std::string stale_in(const std::string& lock, const RequirementsFile& own, const ProjectJob& job);

/// Where a folder was named, its pylock.toml may be older than the file that people edit.
Problems behind_its_project(const std::string& folder, const ProjectJob& job);

}  // namespace whlfit
