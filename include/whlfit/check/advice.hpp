// Commands that can be pasted: for the installer that an environment uses, aimed at its Python.

#pragma once

#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// "python -m pip" or "uv pip", with `action` and the options that aim it at the target.
Strings installer_command(const Environment& target, const std::string& action);

/// Installs or changes packages, with their dependencies.
std::string install_command(const Environment& target, const Strings& requirements);
/// Puts exactly these in place, even over a copy that pip thinks is good, and touches nothing else.
std::string replace_command(const Environment& target, const Strings& requirements);
/// Installs a described torch. It is only ever offered, as a choice.
std::string torch_install_command(const Environment& target, const Torch& torch);

/// Whether the target is a real environment on this machine, as it is.
bool is_at_hand(const Environment& target);

/// `whlfit install PACKAGE` for a target that is at hand, else `whlfit resolve` with its
/// description.
Fix fitting_wheel_fix(const Environment& target, const std::string& package);
/// Whether another build of the same package can cure this.
bool is_cured_by_another_wheel(const Finding& finding);
/// Puts that fix first in each finding that it cures.
void suggest_another_wheel(Findings& findings, const Fix& fix);

}  // namespace whlfit
