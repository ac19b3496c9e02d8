// The first step of `check PROJECT` and `lock`: the project's Python, and its lines.

#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/problem.hpp"

#include <string>

namespace whlfit {

struct ProjectJob {
  /// `paths` are files or folders. Throws where they cannot be read.
  ProjectJob(const Strings& paths, Locks locks, Services& all_services);

  /// The target with nothing installed, and with no torch but one that an option describes.
  Environment empty_target() const;

  Services& services;
  const Knowledge& rules;
  Strings files;
  Environment target;
  /// Only the lines that apply. A folder's line has given way to that project's requirements.
  RequirementsFile requirements;
  PackageSet folders;
  LockedPackage
      own;  ///< The project itself, for a dependency that requires it. It may have no name.
  Problems problems;
};

/// The Python that the project in `folder` asks for, in place of one that was only found on PATH.
TargetOptions with_python_of(const std::string& folder, TargetOptions options,
                             const Environment& found);

}  // namespace whlfit
