// Why a symbol that a paste names was undefined. The name alone often tells: the history knows
// which torch releases export it, and its spelling shows the C++ ABI.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// `failure` is of the kind `symbol`.
Problems explain_reported_symbol(const ReportedFailure& failure, const Environment& target,
                                 const Knowledge& rules);

/// The minor releases that export any of these; none for a symbol that is not torch's.
Strings releases_exporting(const Strings& symbols, const Knowledge& rules);

}  // namespace whlfit
