#pragma once

#include "whlfit/resolve/resolver.hpp"

namespace whlfit {

/// Where nothing fits, adds what would help to the `no-wheel` finding, the cheapest first: another
/// version, another torch or Python, a source build, and going without.
void add_ways_out(Resolution& resolution, Resolver& resolver, const Requirement& requirement,
                  const Environment& target);

}  // namespace whlfit
