#pragma once

#include "whlfit/app/resolve_job.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/candidate.hpp"

#include <functional>
#include <string>

namespace whlfit {

/// Downloads each chosen wheel, checks its hash, judges it, and only then gives it its name in
/// `folder` (or in the cache, where that is empty). Where a wheel fails, the resolver's next choice
/// takes its place.
///
/// `depth` is how far to read each. `approve` is asked before each is taken, and may throw.
void fetch_all(ResolveJob& job, const std::string& folder, WheelReader::Depth depth,
               const std::function<void(const Candidate&)>& approve);

/// Reads all of a fetched wheel, and throws an Error that names the damage.
void require_whole(const Choice& wheel, Network& network, const Knowledge& rules);

}  // namespace whlfit
