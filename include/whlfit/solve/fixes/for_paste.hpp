// The fix for a pasted error: the exact command where the target is known well enough to resolve
// for, and otherwise the one missing fact and how to get it.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/resolver.hpp"

#include <optional>
#include <string>

namespace whlfit {

struct PastedPackage {
  std::string name;  ///< Empty where the paste does not tell.
  std::optional<Version> version;
  bool wants_wheel =
      false;  ///< The error is of a kind, such as a failed build, that a wheel makes moot.
  bool on_linux = true;
};

void add_fixes_for_paste(Findings& findings, const PastedPackage& package, Environment target,
                         Resolver& resolver, const Knowledge& rules);

}  // namespace whlfit
