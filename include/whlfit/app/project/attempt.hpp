// One try at a project's set, with one torch: choose the packages that are bound to it, have the
// rest resolved, judge the whole, and go round again with what that has shown.

#pragma once

#include "whlfit/app/project/job.hpp"
#include "whlfit/app/project/rest.hpp"
#include "whlfit/app/project/set_judge.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/solve/joint.hpp"
#include "whlfit/solve/resolver.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace whlfit {

/// What all tries at one set of lines share.
struct SetWork {
  const ProjectJob& job;
  RestResolver& rest;
  SetJudge& set_judge;
  Resolver& resolver;
  RequirementsFile file;
  Versions preferred;
  Environment target;              ///< With nothing installed.
  std::vector<Requirement> bound;  ///< The lines that whlfit chooses for, one for each package.
  Versions drafted;                ///< What the installer would take by itself.
  /// The torch nearest to the preferred one comes first, and not the newest.
  bool stays_near = false;
};

struct Attempt {
  /// How far it came.
  enum class End : uint8_t { no_torch_wheel, no_wheel, clash, no_set, does_not_work, found };

  End end = End::no_torch_wheel;
  Environment target;
  std::vector<Resolution> chosen;  ///< torch first. After a failure, only those that are at fault.
  PackageSet packages;
  JudgedSet judged;
  Problems problems;
  Strings suspects;          ///< The packages whose lines may be to blame.
  Strings built;             ///< Those that are bound to torch, and have no wheel for this one.
  bool is_hopeless = false;  ///< No other torch would do better.
  bool lacks_torch = false;  ///< It was tried with none, and one is needed.
};

Attempt attempt_with(const std::optional<Torch>& torch, const SetWork& work);

/// Whether a package that is bound to torch may be left to a source build.
bool may_be_built(const Requirement& line, const Knowledge& rules);

/// For a lock, a fault that no other package would mend is only a warning.
Findings findings_in_lock(const Problems& problems);

}  // namespace whlfit
