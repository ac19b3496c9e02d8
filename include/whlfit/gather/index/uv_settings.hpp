// uv's files and variables. It prints them only as a dump for its own developers, so its rules are
// followed here, and tests/test_settings.py holds them to the real uv.

#pragma once

#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// The folder of the workspace that the project in that folder is a member of, or else its own.
std::string uv_workspace_of(const std::string& project);

/// `project` is its folder, where that is not the nearest. Throws an unreadable Error for a file
/// that is not TOML.
InstallerSettings read_uv_settings(const Environment& target, const std::string& project = {});

}  // namespace whlfit
