// Why a library or a version of one is missing, going by its name. The loader model and a pasted
// error both end here, so they name the same cause.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

Problem explain_missing_library(const std::string& name, const Environment& target,
                                const Knowledge& rules);

/// `version_names` are glibc's, and not empty.
Problem explain_missing_glibc(const Strings& version_names, const Knowledge& rules);

/// A library among the files that the package has lost is not for the system to supply.
Problems tell_lost_from_absent(const Problems& problems, const Strings& lost,
                               const std::string& package);

}  // namespace whlfit
