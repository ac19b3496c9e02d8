// Facts as JSON, for profiles and the cache. Profiles last: keys may be added, never changed.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <optional>

namespace whlfit {

/// The facts that a report names. A profile adds the packages and libraries.
Json to_json(const Environment& target);
Environment target_from_json(const JsonView& json);
Json to_json(const Driver& driver);

Json to_json(const Library& library, bool with_imports);
LibraryPtr library_from_json(const JsonView& json);

/// The parts that come from a wheel's content, as opposed to its name and place.
Json content_to_json(const WheelFacts& facts);
void content_from_json(const JsonView& json, WheelFacts& facts);

std::optional<Version> optional_version(const JsonView& json);

}  // namespace whlfit
