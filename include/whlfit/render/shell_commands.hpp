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

/// For pip or `uv pip`, even in a uv project.
std::string pip_command(const Environment& target, const std::string& action,
                        const Strings& options, const Strings& arguments);
/// That install with the installed torch among its requirements, so that nothing replaces it.
std::string holding_torch(const std::string& install, const Environment& target);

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
std::string torch_install_command(const ChangeTorch& change, const Backdrop& backdrop);

/// `whlfit install` for a target at hand, and else `whlfit resolve` with options that describe it.
std::string find_wheel_command(const Strings& requirements, const Backdrop& backdrop,
                               std::optional<bool> is_private = {});

/// The options that have an installer look where whlfit found, or would have found, some sources.
Strings source_index_options(bool is_listed, const Backdrop& backdrop);

/// A command of whlfit's for a real environment, with the options that led to it and its sources.
std::string own_command(const Strings& words, const Backdrop& backdrop);
/// The same for one that is written out already, as in the rules.
std::string with_own_options(const std::string& start, const Backdrop& backdrop);

/// Such as "pytorch-cu128".
std::string uv_index_name(const std::string& url);

/// Puts the folders of NVIDIA's wheels, which only torch finds by itself, on the loader's path.
std::string nvidia_wheels_first(const Environment& target);

/// The second is run only where the first has worked.
std::string one_after_another(const std::string& first, const std::string& then,
                              const Environment& target);

/// The target's Python, as the start of a command in its own shell.
std::string start_of_python(const Environment& target);

}  // namespace whlfit
