#pragma once

#include "whlfit/resolve/resolver.hpp"

#include <optional>

namespace whlfit {

/// The wheel that pip would take for a requirement. pip knows only versions and tags, and looks
/// only in its own indexes. Nothing means a source build; an outage throws.
std::optional<Listed> what_pip_would_take(Sources& sources, const Requirement& requirement,
                                          const Environment& target);

}  // namespace whlfit
