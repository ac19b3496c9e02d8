// The fixes that follow from a problem and the environment alone, with no listing.

#pragma once

#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The problems as a report holds them: weighed, in order, and with those fixes.
Findings findings_for(const Problems& problems, Purpose purpose, const Environment& target,
                      const Knowledge& rules);

/// What to do in place of installing the package, where PYTHONPATH would keep that from helping, or
/// where it could spoil a hidden torch's packages.
std::optional<MendOnPythonPath> out_of_reach(const std::string& package, const Environment& target);

}  // namespace whlfit
