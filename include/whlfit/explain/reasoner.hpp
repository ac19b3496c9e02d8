#pragma once

#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

/// From a signature found in `text` to findings: by the reasoning that it names, or else its own
/// words. What the hit reveals is added to the report's symbols and target.
Findings explain_hit(const Hit& hit, const std::string& text, ExplainReport& report);

}  // namespace whlfit
