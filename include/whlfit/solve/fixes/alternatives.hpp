// What would help where no listed wheel fits. Each is tried on the judge before it is offered.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/resolver.hpp"

namespace whlfit {

/// Gives a `no-wheel` finding its fixes, the cheapest first: another version, another torch or
/// Python, a source build, and going without. Where the sources are down, it offers the build.
void add_alternatives(Resolution& resolution, Resolver& resolver, const Requirement& requirement,
                      const Judge& judge);

}  // namespace whlfit
