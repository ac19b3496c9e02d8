#pragma once

#include "whlfit/resolve/resolver.hpp"

#include <functional>
#include <string>
#include <vector>

namespace whlfit {

/// Downloads each chosen wheel, checks its hash and all of its content, and only then gives it its
/// name in `folder` (or in the cache, where that is empty). A wheel that the full check rejects is
/// thrown away, and the resolver's next choice takes its place.
///
/// `approve` is asked before each download, and may throw.
void fetch_all(ResolveReport& report, const std::vector<Requirement>& wanted, Resolver& resolver,
               const std::string& folder, const std::function<void(const Candidate&)>& approve);

}  // namespace whlfit
