// pyproject.toml, with its extras, its groups and uv's sources.

#pragma once

#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/model/report.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Whether it lists any itself, or names the files that do.
bool lists_dependencies(const std::string& path);

bool leaves_dependencies_to_build(const std::string& path);

/// Throws a usage Error for an extra or group that it lacks, or for two that exclude each other.
void read_pyproject(const std::string& path, const Selection& selection, RequirementsFile& into);

/// Only its constraints and overrides, as for a workspace that requires nothing itself.
void read_uv_limits(const std::string& path, RequirementsFile& into);

/// As a dependency of another project, which takes none of its groups or settings.
void read_pyproject_as_dependency(const std::string& path, const Strings& extras,
                                  RequirementsFile& into);

/// Whether uv is told to build that package without isolation, or with further packages.
bool builds_with_more(const std::string& path, const std::string& package);

/// Those that `uv sync` installs unasked.
Strings default_groups_of(const std::string& path);

/// Of the nearest one. Empty where there is none, or it cannot be read.
UvTables nearest_uv_tables();

/// Its requirements on that package, under the same terms.
std::vector<Requirement> nearest_lines_for(std::string_view package);

}  // namespace whlfit
