// What a wheel's name and URL tell, together with what the rules know of its publisher.

#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string_view>

namespace whlfit {

/// Reads torch, CUDA and ABI from a wheel's local version, and from its URL's folders where the
/// publisher puts them there. `url` may be empty.
Label read_label(const WheelName& file, std::string_view url, const Knowledge& rules);

/// Adds what the rules know of the wheel at this URL, whichever index listed it.
Candidate make_candidate(ListedFile listed, WheelName file, const Knowledge& rules);

}  // namespace whlfit
