// whlfit names no package index of its own: it looks where the user's installer would.

#pragma once

#include "whlfit/io/cache.hpp"
#include "whlfit/model/environment.hpp"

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
InstallerSettings read_installer_settings(const Environment& target);

/// One of pip's settings, such as "user", from its variable or else its files.
std::string pip_setting(const Environment& target, const std::string& key);

/// Whether pip or uv is set to apply a constraints file to every install, as in NVIDIA's
/// containers.
bool has_own_constraints(const Environment& target);

/// pip's `cert` setting.
std::string configured_certificates(const Environment& target);

/// The index that uv or pip uses when nothing is configured. Empty where neither is at hand, or
/// no Python is. It starts the installer, opens no connection, and caches the answer for a week.
std::string default_index(const Environment& target, const Cache& cache);

}  // namespace whlfit
