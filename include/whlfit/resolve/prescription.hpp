#pragma once

#include "whlfit/explain/diagnosis.hpp"
#include "whlfit/resolve/resolver.hpp"

namespace whlfit {

/// Ends a diagnosis with its fix: the exact command where the target is known well enough to
/// resolve for, and otherwise the one missing fact and how to get it.
void prescribe(Diagnosis& diagnosis, Resolver& resolver);

}  // namespace whlfit
