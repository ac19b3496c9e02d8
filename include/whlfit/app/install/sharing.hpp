// Where the files of an install meet those of other packages.
#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <set>
#include <string>
#include <vector>

namespace whlfit {

/// Fills in the footprint's `owners`, `overwritten` and `hidden`, from its files.
/// `names` are the packages that come or go.
void add_owners(Footprint& footprint, const std::set<std::string>& names,
                const std::vector<Incoming>& incoming, const Stage& stage,
                const Destination& destination, const Environment& target, const Knowledge& rules);

/// Where two of the new packages have the same file, with different content.
std::vector<SharesFiles> shared_among(const std::vector<Incoming>& incoming,
                                      const Knowledge& rules);

}  // namespace whlfit
