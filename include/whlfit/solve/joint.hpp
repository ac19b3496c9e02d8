// Chooses several packages so that they accept each other, against one torch.
//
// Each is first resolved by itself. Those that require others are then fixed before them, and a
// dead end goes back to the latest choice that had a part in it. Only the packages at hand are
// searched. What they ask of any other must merely be possible together, and is an installer's to
// resolve.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/resolver.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

using Versions = std::map<std::string, Version>;

struct JointRequest {
  std::vector<Requirement> wanted;
  Versions preferred;  ///< Tried before the newest.
  Strings overridden;  ///< What packages ask of these does not count.
  Resolver::Options options;
  /// Each one's result by itself, where that is known already.
  std::vector<Resolution> alone;
};

struct JointChoice {
  /// In the order of `wanted`. After a failure they are the results that each has by itself.
  std::vector<Resolution> results;
  std::optional<size_t> lacking;  ///< One that has no wheel even by itself.
  std::optional<Problem> clash;
};

/// The target's `asked_versions` and its torch's own pins hold too.
JointChoice choose_together(Resolver& resolver, JointRequest request, const Judge& judge);

/// Whether the chosen wheel links with this torch, and was built for another.
bool is_for_another_torch(const Resolution& result);

/// Makes a finding of a source that is no source.
Resolution resolve_one(Resolver& resolver, const Requirement& requirement, const Judge& judge,
                       const Resolver::Options& options = {});

}  // namespace whlfit
