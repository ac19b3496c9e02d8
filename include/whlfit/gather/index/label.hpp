#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <string_view>

namespace whlfit {

/// Reads torch, CUDA and ABI from a wheel's local version, and from its URL's folders where the
/// publisher puts them there. `publisher` may be null.
Label read_label(const WheelName& file, std::string_view url, const Publisher* publisher);

/// Adds what the rules know of the wheel at this URL, whichever index listed it.
Candidate make_candidate(Listed listed, WheelName file);

}  // namespace whlfit
