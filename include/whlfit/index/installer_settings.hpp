#pragma once

#include "whlfit/model/target.hpp"
#include "whlfit/net/cache.hpp"

#include <string>

namespace whlfit {

/// Where the user's own pip or uv would look for packages.
struct InstallerSettings {
  std::string index;  ///< Empty where nothing is configured.
  Strings extra_indexes;
  bool no_index = false;
  std::string certificates;
};

/// From the variables and files of both, the environment's own installer first.
InstallerSettings read_installer_settings(const Target& target);

/// pip's `cert` setting.
std::string configured_certificates(const Target& target);

/// The index that pip or uv reports as its default. Empty where neither is at hand.
std::string default_index(const Target& target, const Cache& cache);

}  // namespace whlfit
