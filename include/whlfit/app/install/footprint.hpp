// The files that an install will write or remove, whoever owns them.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/stage.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

/// A package in the stage.
struct Incoming {
  Change change;
  Distribution staged;
  Strings files;                   ///< In the stage.
  const Choice* choice = nullptr;  ///< Null for a dependency.
};

struct Footprint {
  /// The package on whose account a file is touched. It is empty where the file is no package's.
  using Files = std::map<std::string, std::string>;

  Files written;
  Files removed;  ///< For certain, since a RECORD lists them.
  /// What an installer may also remove or edit: bytecode, .pth files, and all of a package that has
  /// no RECORD.
  Files at_risk;

  /// Of the packages that stay.
  std::map<std::string, std::string> owners;  ///< By path, for each of their files that is touched.
  std::vector<SharesFiles> overwritten;       ///< Where the content would change.
  std::vector<SharesFiles> hidden;  ///< The same for those in another site, such as the system's.
};

Footprint footprint_of(const std::vector<Incoming>& incoming,
                       const std::vector<Distribution>& outgoing, const Stage& stage,
                       const Destination& destination, const Environment& target,
                       const Knowledge& rules);

/// Throws a usage Error where the user may not change one of the files.
void require_writable(const Footprint& footprint);

/// The files that will be gone afterwards, by all that is known.
std::set<std::string> files_that_go(const Footprint& footprint);

/// The top-level modules that will be gone afterwards, each with the package that had it.
std::map<std::string, std::string> modules_that_go(const Footprint& footprint,
                                                   const std::string& site);

}  // namespace whlfit
