#pragma once

#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/report.hpp"

#include <functional>
#include <optional>

namespace whlfit {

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
};

/// Installs the wheels and their dependencies in one Transaction, with torch held where it is.
InstallReport install(const InstallRequest& request, Services& services);

}  // namespace whlfit
