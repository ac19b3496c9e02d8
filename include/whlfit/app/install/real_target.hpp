#pragma once

#include "whlfit/gather/target/gather.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// The environment as it is. Of the options that describe a machine, only its GPUs and driver
/// count.
Environment gather_real_target(const TargetOptions& given, const Knowledge& rules);

/// The real one, for a command that is about to change it. Throws a usage Error where there is none
/// that can be changed, or the options contradict it.
Environment target_to_change(const TargetOptions& given, const Knowledge& rules);

}  // namespace whlfit
