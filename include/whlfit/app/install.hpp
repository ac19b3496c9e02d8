#pragma once

#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/report.hpp"

#include <functional>

namespace whlfit {

struct InstallRequest {
  ResolveRequest wheels;
  Strings allowed_publishers;
  bool dry_run = false;
  bool break_system_packages = false;
  /// Asks the user whether to trust a third party. False where nobody can be asked.
  std::function<bool(const Candidate&)> ask_consent;
  std::function<void()> before_installing;
};

/// Resolves, fetches, installs and proves the wheels, with torch held where it is. On a failure the
/// environment is put back.
InstallReport install(const InstallRequest& request, Services& services);

}  // namespace whlfit
