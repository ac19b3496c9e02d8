// Limits on versions that a project does not state, and that keep a set clear of a known fault.
#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// A limit on a package, under which a problem would go.
std::optional<Requirement> limit_against(const Problem& problem);

Requirement other_than(const std::string& name, const Version& version);

/// Rules out the releases whose own check refuses a version that the target asks for.
std::vector<Requirement> foreseen_limits(const Environment& target, const Knowledge& rules);

}  // namespace whlfit
