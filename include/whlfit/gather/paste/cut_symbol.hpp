#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// The symbol that a paste meant, where a terminal broke it across lines, a log cut it short or a
/// hand mistyped it. `after` is the text that follows `token`. There are several where only a
/// name's start is known, and never none.
Strings recover_symbol(const std::string& token, std::string_view after, const Knowledge& rules);

}  // namespace whlfit
