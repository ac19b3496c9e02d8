// The environment as it would be with some wheels installed.

#pragma once

#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <vector>

namespace whlfit {

using Wheels = std::vector<const WheelFacts*>;

/// Their files and packages take the place of any installed versions'. A torch among them becomes
/// the target's. The wheels must have been read as far as their binaries, and `target` must have
/// libraries.
Environment with_wheels(Environment target, const Wheels& wheels, const Knowledge& rules);

/// Whether installing the wheel adds, changes or removes a library of a name that `startup` loaded
/// or missed.
bool touches(const WheelFacts& wheel, const Startup& startup);

}  // namespace whlfit
