#pragma once

#include "whlfit/base/regex.hpp"
#include "whlfit/rules/signatures.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace whlfit {

/// A signature that was found. Its match points into the text that was searched.
struct Hit {
  const Signature* signature;
  Match match;
};

/// No two overlap, and an earlier signature wins.
std::vector<Hit> find_hits(const std::string& text, const std::vector<Signature>& signatures);

/// A weight for choosing between two readings of one paste, in which a cause outweighs any
/// symptoms.
size_t causes_in(const std::vector<Hit>& hits);

}  // namespace whlfit
