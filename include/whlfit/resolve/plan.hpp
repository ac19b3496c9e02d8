#pragma once

#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/resolve/resolver.hpp"

#include <vector>

namespace whlfit {

/// The lines that apply to the target, with their constraints folded in. torch itself is left out
/// where there are others, since it is what they are resolved against.
std::vector<Requirement> wanted_requirements(const RequirementsFile& requirements,
                                             const Environment& target);

/// Resolves all against one torch. Where they need one and the target has none, takes the newest
/// that suits the machine and has wheels for all of them.
ResolveReport resolve_all(Resolver& resolver, const RequirementsFile& requirements,
                          const Environment& target);

}  // namespace whlfit
