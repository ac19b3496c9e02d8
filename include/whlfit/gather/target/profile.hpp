// A saved target. It holds hashes of what the loaded libraries export, so that verdicts from it
// are those of the machine itself, even for a torch that the history lacks.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Adds the keys of a profile to `document`. `loaded` are the libraries of a Python that has
/// imported torch.
void add_profile(Json& document, const Environment& target, const Strings& loaded);

Environment read_profile(const std::string& path);

/// Takes the machine from `profile`, and the Python and its packages from `live`.
Environment with_live_python(Environment profile, const Environment& live);

}  // namespace whlfit
