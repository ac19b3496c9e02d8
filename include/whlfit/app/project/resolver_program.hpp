// uv or pip, run only to resolve. Neither may build a package, since that would run its code.

#pragma once

#include "whlfit/app/install/indexes.hpp"
#include "whlfit/app/project/job.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/package_set.hpp"

#include <map>
#include <string>

namespace whlfit {

struct ResolverInput {
  Strings lines;
  Strings constraints;
  Strings overrides;
  std::map<std::string, Version> preferred;
  Indexes indexes;
  InstallerSettings settings;
};

struct ResolverOutput {
  PackageSet packages;
  Outcome outcome;
};

/// uv where there is one, since it is far faster.
Installer resolver_at_hand();

/// `folder` is an empty one for its files. Throws a usage Error where neither program is there.
ResolverOutput run_resolver(Installer program, const ResolverInput& input,
                            const std::string& folder, const ProjectJob& job);

}  // namespace whlfit
