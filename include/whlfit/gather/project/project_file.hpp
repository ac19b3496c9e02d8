// The kinds of file in which a project says what it needs.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/pep/specifier.hpp"

#include <cstdint>
#include <string>
#include <string_view>

namespace whlfit {

enum class ProjectKind : uint8_t { requirements, pyproject, uv_lock, pylock, conda };

/// By its name alone. Any other is taken for a requirements file.
ProjectKind project_kind_of(std::string_view path);

/// Whether an argument is a folder or such a file, and not a wheel, a URL or a package's name.
bool looks_like_project(const std::string& argument);

enum class Locks : uint8_t { first, last };

/// The file that stands for `path`, which may be a folder. Throws an unreadable Error for one that
/// has none.
std::string find_project_file(const std::string& path, Locks locks);

/// The optional dependencies that are asked for.
struct Selection {
  Strings extras;
  Strings groups;
};

struct ProjectPython {
  std::string version;  ///< "3.12". Empty where the project names none.
  Specifier allowed;
};

/// From .python-version, and from the file itself or the pyproject.toml beside it.
ProjectPython python_of_project(const std::string& file);

/// What the .python-version in that folder names, such as "3.12". Empty where it has none.
std::string python_version_in(const std::string& folder);

/// The folder of its pyproject.toml, where uv looks after the project. Else empty.
std::string uv_folder_of(const std::string& file);

/// Adds the requirements in a file of any kind. A lock file gives its pins. `into.markers` must be
/// set for any but a requirements file.
void read_project_file(const std::string& file, const Selection& selection, RequirementsFile& into);

}  // namespace whlfit
