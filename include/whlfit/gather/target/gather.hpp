// Builds the target. Each fact comes from an option, else from the profile, else from this machine.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <functional>
#include <string>

namespace whlfit {

/// How far to go with this machine's GPUs.
enum class GpuLook : uint8_t {
  none,
  list,
  start_driver,  ///< Also finds out whether CUDA starts, which takes ten times as long.
};

/// The options that choose and describe a target, as they were typed.
struct TargetOptions {
  std::string python;
  std::string profile;
  std::string python_version;
  std::string torch;
  std::string cxx11_abi;
  std::string glibc;
  std::string arch;
  Strings gpus;
  std::string driver;
  GpuLook gpu_look = GpuLook::list;
  bool python_is_blank = false;  ///< As --python "$PYTHON" gives, where that is not set.
};

/// It forks, so no other thread may run until it calls `on_started`, which it does once. Throws a
/// usage Error for a wrong option, and an unreadable one for a broken Python or profile.
Environment gather_target(
    const TargetOptions& options, const Knowledge& rules,
    const std::function<void()>& on_started = [] {});

}  // namespace whlfit
