#pragma once

#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/report.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace whlfit {

/// Wheels that were chosen beforehand, for an environment that may get another torch with them.
struct Move {
  std::vector<Distribution> before;
  ResolveReport report;
  std::vector<Requirement> wanted;  ///< In the order of its results.
  std::vector<Requirement> holds;   ///< Installed packages that must stay.
};

struct InstallRequest {
  ResolveRequest wheels;
  Strings allowed_publishers;
  Strings allowed_builds;
  bool dry_run = false;
  bool break_system_packages = false;
  bool only_recover = false;
  /// Asks the user whether to trust a third party. Nothing where nobody can be asked.
  std::function<std::optional<bool>(const Candidate&)> ask_consent;
  Watcher watcher;
  /// Asked once all changes have been shown. Where it is empty, they are simply made.
  std::function<bool()> confirm;
  std::optional<Move> move;  ///< In place of `wheels`.
};

/// Installs the wheels and their dependencies in one Transaction, with torch held where it is
/// unless the request has a `move`.
InstallReport install(const InstallRequest& request, Services& services);

}  // namespace whlfit
