// Puts an environment back by its journal. Every step can be taken twice, so an undo that is itself
// cut short is simply run again.

#pragma once

#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/install.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace whlfit {

/// An undo that comes days late must not take for the installer's what people have added since.
enum class When : uint8_t { at_once, later };

struct Undone {
  Strings left;  ///< The packages that were left as they were found.
  std::vector<LostByRecovery> losses;
  /// The paths that could not be put back. The journal stays while there are any.
  Strings different;
  Strings strangers;  ///< What is new in the folders, and not the installer's work.
};

/// Needs the site's lock. It checks each file afterwards.
Undone undo(const Journal& journal, When when);

/// Puts back the files that the installer removed although a package that stays records them.
void restore_shared_files(const Journal& journal, const Footprint& footprint);

/// An installer that cannot remove one of its temporary folders carries on, and ends well.
void remove_temporaries(const Journal& journal);

/// What was written in the site since that time, by the clock of its file system, apart from
/// bytecode and from what `journal` accounts for.
Strings written_since(uint64_t time, const std::string& site, const Journal& journal);

}  // namespace whlfit
