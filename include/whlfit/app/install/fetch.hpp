#pragma once

#include "whlfit/app/resolve_job.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/model/candidate.hpp"

#include <functional>
#include <string>

namespace whlfit {

/// Downloads each chosen wheel, checks its hash, judges it, and only then gives it its name in
/// `folder` (or in the cache, where that is empty). A wheel that fails is thrown away, and the
/// resolver's next choice takes its place.
///
/// `depth` is how far to read a wheel that has a listed hash. One without is read in full, since
/// nothing else shows that it is whole. `approve` is asked before each download, and may throw.
void fetch_all(ResolveJob& job, const std::string& folder, WheelReader::Depth depth,
               const std::function<void(const Candidate&)>& approve);

}  // namespace whlfit
