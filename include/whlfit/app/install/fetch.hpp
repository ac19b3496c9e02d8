#pragma once

#include "whlfit/app/resolve_job.hpp"
#include "whlfit/model/candidate.hpp"

#include <functional>
#include <string>

namespace whlfit {

/// Downloads each chosen wheel, checks its hash and all of its content, and only then gives it its
/// name in `folder` (or in the cache, where that is empty). A wheel that the full check rejects is
/// thrown away, and the resolver's next choice takes its place.
///
/// `approve` is asked before each download, and may throw.
void fetch_all(ResolveJob& job, const std::string& folder,
               const std::function<void(const Candidate&)>& approve);

}  // namespace whlfit
