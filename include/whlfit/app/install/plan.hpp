// From the chosen wheels to all that will change, fetched and judged.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

/// What every step of one install works with.
struct InstallWork {
  ResolveJob& job;
  const Destination& destination;
  Stage& stage;
  InstallerDriver& installer;
  const Watcher& watcher;
  Strings may_build;
  bool is_move = false;
  mutable std::vector<Indexes> indexes;  ///< The sets to try, found at their first use.

  const Environment& target() const { return job.judge.target(); }
  const Knowledge& rules() const { return job.services.rules(); }
};

struct Plan {
  std::vector<Incoming> packages;
  std::vector<Distribution> twins;  ///< To be removed: see twins.hpp.
  Footprint footprint;
  /// By name: each package's libraries, as the judge found them in the environment as it would be.
  std::map<std::string, WheelDetails> details;
  std::map<std::string, Problems> foreseen;  ///< Likewise its problems.
  /// Dependencies that seem built for something else. Only their import can clear them.
  std::set<std::string> doubted;
  /// What an installer must be told to take these very dependencies: indexes, and then
  /// requirements.
  Strings dependency_words;
  Problems problems;  ///< None of them an error.

  Changes changes() const;
  /// Null where the plan leaves it alone.
  const Incoming* package(const std::string& name) const;
};

/// Why the chosen wheels cannot be had.
struct Obstacle {
  Problem problem;
  std::vector<size_t>
      suspects;  ///< The results that another version of might help, likeliest first.
  std::optional<Specifier> limit;  ///< The only versions of the one suspect that would help.
};

/// torch's, and the user's own constraints.
std::vector<VersionConflict> first_holds(const ResolveJob& job);

/// What can be told from their metadata, before any download.
std::optional<Obstacle> plain_obstacle(const InstallWork& work);

/// The chosen wheels must have been downloaded. Where the installer's answer would harm a package,
/// it is asked again with that ruled out.
std::variant<Plan, Obstacle> plan_for_chosen(const InstallWork& work);

/// Sets the installer to work on downloaded wheels that are still being judged. That counts only if
/// they are the ones that are chosen.
void start_plan_for(const std::vector<Choice>& likely, const InstallWork& work);

}  // namespace whlfit
