// A build from source, planned so that it works the first time or is not offered.

#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/supply.hpp"

#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct BuildPlan {
  std::optional<BuildFromSource> build;
  Problems obstacles;  ///< What this machine lacks for it.
};

/// Completes `wanted` with its sources, tools and settings. There is no build unless the listing or
/// the rules show sources of the right project that go with this torch and these GPUs.
BuildPlan plan_source_build(BuildFromSource wanted, const ProjectListing& listing, Supply& supply,
                            const Environment& target, const Knowledge& rules);

/// The toolkit that goes with the target's torch, and a gcc that this accepts.
BuildTools fetched_toolkit(const Environment& target, const Knowledge& rules);

bool is_known_to_build_on_torch(const std::string& name, const Knowledge& rules);

}  // namespace whlfit
