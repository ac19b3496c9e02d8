#pragma once

#include "whlfit/cli/context.hpp"
#include "whlfit/resolve/resolver.hpp"

#include <functional>

namespace whlfit {

/// What resolve, download and install share: the requirements, resolved against one target.
struct Job {
  explicit Job(Context& context);

  /// A wheel without the torch that it needs would mislead, so it is not handed over alone.
  void require_own_torch();

  RequirementsFile requirements;
  Environment target;
  Resolver resolver;
  ResolveReport report;
};

/// Shows the report and returns the exit code. `answer` goes to standard output, and only on
/// success; all else is a remark.
int finish(Context& context, const ResolveReport& report, const std::function<Strings()>& answer,
           const Strings& plan = {});

}  // namespace whlfit
