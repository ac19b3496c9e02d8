#pragma once

#include "whlfit/app/install/plan.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/specifier.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// What a plan would break.
struct Harm {
  Problem problem;
  std::string package;  ///< The one in the plan that does it.
  std::optional<VersionConflict>
      cure;                        ///< A limit under which the installer may find a harmless set.
  std::string along;               ///< Or a requirement with which it may.
  std::optional<Specifier> limit;  ///< For a named package: the versions that would do.
};

/// Has the judge assess the environment as the plan would leave it, and fills in the rest of the
/// plan.
///
/// Only harm to what is there stops a plan. Whether a new package works is left to its real import,
/// since many a healthy one holds libraries that it never loads.
std::optional<Harm> judge_plan(Plan& plan, const InstallWork& work);

}  // namespace whlfit
