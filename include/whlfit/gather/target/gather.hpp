#pragma once

#include "whlfit/model/environment.hpp"

#include <functional>
#include <string>

namespace whlfit {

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
  /// For callers that ask the driver themselves, or have no use for it.
  bool skip_gpus = false;
};

/// Each fact comes from an option, else from the profile, else from this machine.
/// `meanwhile` runs once, on another thread, while the Python and the driver are being asked.
Environment gather_target(
    const TargetOptions& options, const std::function<void()>& meanwhile = [] {});

/// Lays the options' facts over `target`, which need have no libraries.
void apply_options(Environment& target, const TargetOptions& options);

/// A target's facts as the options that describe it.
Strings describing_options(const Environment& target);

/// "3.12" or "3.14t".
Python describe_python(const std::string& text);

}  // namespace whlfit
