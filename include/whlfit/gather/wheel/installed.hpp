#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <set>
#include <vector>

namespace whlfit {

/// The packages on a sys.path, however they were installed. Of two with one name, the first counts.
std::vector<Distribution> find_distributions(const Strings& paths);

/// The absolute paths of all that its installer put in place.
Strings recorded_files(const Distribution& package);
/// The absolute paths of a package's shared libraries, in an editable one's sources too.
Strings native_files(const Distribution& package);

/// The facts about an installed package, as for a wheel. It has no binaries if it is pure Python.
WheelFacts read_installed(const Distribution& package, const Environment& target,
                          bool with_gpu_code);
void read_installed_mentions(const Distribution& package, WheelFacts& facts,
                             const std::set<std::string>& paths);

}  // namespace whlfit
