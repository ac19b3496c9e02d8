// People mend a broken environment by hand, and may do so long before whlfit comes back to its
// journal. An undo must not take away what they have installed, nor what that rests on.

#pragma once

#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/undo.hpp"
#include "whlfit/model/causes/install.hpp"

#include <set>
#include <string>
#include <vector>

namespace whlfit {

struct Spared {
  bool others_were_here = false;
  std::set<std::string> packages;  ///< Those of the journal that are to stay as they are.
  std::set<std::string> files;     ///< Theirs, and those of packages that others have installed.
  std::vector<LostByRecovery> losses;
};

Spared spared_by(const Journal& journal, When when);

}  // namespace whlfit
