// A saved target. It holds hashes of what the loaded libraries export, so that verdicts from it
// are those of the machine itself, even for a torch that the history lacks.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// What a profile keeps of this machine's files. `loaded` are the libraries of a Python that has
/// imported torch, and `failing` those of them whose needs are not met.
SavedFiles save_files(const Environment& target, const Strings& loaded, const Strings& failing,
                      const Knowledge& rules);

/// Throws an unreadable Error.
Environment read_profile(const std::string& path);

/// Takes the machine from `profile`, and the Python and its packages from `live`.
Environment with_live_python(Environment profile, const Environment& live);

}  // namespace whlfit
