#pragma once

#include "whlfit/gather/paste/matching.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// What a signature that was found in `text` reports. It says nothing of the cause.
ReportedFailure failure_of(const Hit& hit, const std::string& text, const Knowledge& rules);

}  // namespace whlfit
