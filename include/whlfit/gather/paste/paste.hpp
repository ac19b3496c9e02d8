#pragma once

#include "whlfit/rules/knowledge.hpp"

#include <string>
#include <string_view>

namespace whlfit {

/// A report with the marks of its journey removed: colour codes, links, prefixes and boxes.
struct Paste {
  Paste(std::string_view text, const Knowledge& rules);

  std::string lines;
  /// The same, with each line that fills the widest width joined to the next, in case a terminal
  /// broke it.
  std::string unwrapped;
  /// Several different lines fill that width, which hardly happens by chance.
  bool looks_wrapped = false;
};

}  // namespace whlfit
