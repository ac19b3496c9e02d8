#pragma once

#include "whlfit/model/report.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// Recovers a symbol that a paste has damaged: broken across lines, run into the next text, cut
/// short or mistyped. `after` is the text that follows it. Several names come back where a stub
/// fits them all.
Strings recover_symbol(const std::string& token, std::string_view after);

DatedSymbol date_symbol(const Strings& names);

/// Why a symbol was not found. `version` is the one that the loader's message names, if any.
/// Where the symbol proves the target's torch to be other than stated, the target is corrected.
Findings explain_symbol(const Strings& names, const std::string& version, Environment& target);

}  // namespace whlfit
