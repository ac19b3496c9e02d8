#pragma once

#include "whlfit/app/install/plan.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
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
  std::string along;               ///< A requirement with which it may. This is tried first.
  std::optional<Specifier> limit;  ///< For a named package: the versions that would do.
};

/// Rules out the version that it would come in.
VersionConflict other_than(const Change& change);

/// Has the judge assess the environment as the plan would leave it, and fills in the rest of the
/// plan.
///
/// Only harm to what is there stops a plan. Whether a new package works is left to its real import,
/// since many a healthy one holds libraries that it never loads.
std::optional<Harm> judge_plan(Plan& plan, const InstallWork& work);

/// The wheels were chosen before their dependencies were known. This drops the notes that the plan
/// has settled. A dry run has no import to go by, so there the judge's errors take their place.
void settle_notes(ResolveReport& report, const Plan& plan, bool is_dry_run);

}  // namespace whlfit
