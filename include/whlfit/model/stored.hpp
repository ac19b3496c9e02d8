// Facts as JSON, for reports, profiles and the cache. Profiles last: keys may be added, never
// changed.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The facts that a report names.
Json target_to_json(const Environment& target);
Json driver_to_json(const Driver& driver);
Json version_to_json(const std::optional<Version>& version);

/// Adds the keys of a profile to `document`.
void add_profile(Json& document, const Environment& target, const SavedFiles& files);
/// Throws an unreadable Error for what is not a profile, or is one of a later format.
Environment profile_from_json(const JsonView& json, const std::string& name);

/// The facts that come from a wheel's content, as opposed to its name and place.
Json content_to_json(const WheelFacts& facts);
void content_from_json(const JsonView& json, WheelFacts& facts);

// These throw an Error that names the place in the document.
Version version_at(const JsonView& json);
std::optional<Version> optional_version(const JsonView& json);
Specifier specifier_at(const JsonView& json);
Code code_at(const JsonView& json);
/// Too large a number reads as 99999.
int small_number(const JsonView& json);

}  // namespace whlfit
