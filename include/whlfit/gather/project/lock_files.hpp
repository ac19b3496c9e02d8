// uv.lock and pylock.toml, as they apply to one target.

#pragma once

#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/tags.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// Leaves the wheels that an installer would take for those tags, best first.
void keep_fitting(Listing& wheels, const TagSet& tags);

/// What its project required for sure when it was written, each with its own index, if any.
std::map<std::string, std::string> needs_in_uv_lock(const std::string& path);

/// The packages that were overridden or excluded when it was written. Nothing where one of those
/// rules is for one parent package alone, which whlfit does not read.
std::optional<Strings> overruled_in_uv_lock(const std::string& path);

/// Each package has all of its wheels, for whatever Python. The project itself is left out.
PackageSet read_lock_file(const std::string& path, const Selection& selection,
                          const MarkerEnvironment& markers);

/// The version of each package in a lock of any form, whatever it is for. Of several the last.
std::map<std::string, Version> versions_in_lock(const std::string& path);

/// Every torch in a uv.lock that could serve this target, with its index's channel as its label.
std::vector<Version> torches_in_uv_lock(const std::string& path, const MarkerEnvironment& markers);

/// A version without a local part takes it from an index such as .../whl/cu121.
Version with_channel(Version version, const Strings& indexes);

}  // namespace whlfit
