// Commands that can be pasted, for the target's own installer: pip, uv, or a uv project.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/render/words.hpp"

#include <optional>
#include <string>

namespace whlfit {

std::string install_command(const Environment& target, const Strings& requirements);
/// Puts these in place of what is installed, and touches nothing else.
std::string replace_command(const Environment& target, const Strings& requirements);
std::string rebuild_command(const Environment& target, const RebuildEditable& build);
std::string uninstall_command(const Environment& target, const Strings& names);

/// How a build of torch is asked for.
struct TorchSource {
  std::string requirement;
  std::string index;  ///< Empty for the default one.
};
TorchSource source_of(const TorchBuild& torch, const Backdrop& backdrop);
std::string torch_install_command(const TorchBuild& torch, const Backdrop& backdrop);

/// `whlfit install` for a target at hand, and else `whlfit resolve` with options that describe it.
std::string find_wheel_command(const Strings& requirements, const Backdrop& backdrop,
                               std::optional<bool> is_private = {});

/// With torch held where it is.
std::string plain_build_command(const Requirement& requirement, const Backdrop& backdrop);
/// For the target's GPUs only, and with no isolation or cached build.
std::string source_build_command(const BuildFromSource& build, const Backdrop& backdrop);

/// A command of whlfit's for a real environment, with the options that led to it and its sources.
std::string own_command(const Strings& words, const Backdrop& backdrop);

/// Such as "pytorch-cu128".
std::string uv_index_name(const std::string& url);

}  // namespace whlfit
