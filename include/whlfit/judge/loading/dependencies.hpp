// Libraries that are missing now, and that a package which is yet to be installed will bring.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <span>
#include <string>

namespace whlfit {

/// Which of the `dependencies` has the library, by the rules, its name or the folders
/// searched. Empty where none is seen to.
std::string package_bringing(const LoadResult::MissingLibrary& missing,
                             std::span<const std::string> dependencies, const std::string& site,
                             const Knowledge& rules);

/// Whether the search for it passes through a folder of another package in `site` than its user's.
bool searches_other_packages(const LoadResult::MissingLibrary& missing, const std::string& site);

}  // namespace whlfit
