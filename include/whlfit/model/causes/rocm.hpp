// Causes about AMD's GPUs and ROCm.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/version.hpp"

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

struct AmdCodeLacking {
  static constexpr Code k_code = Code::gpu_arch;
  std::vector<AmdGpu> gpus;      ///< Those that it has no code for.
  Strings targets;               ///< Those that it has.
  std::optional<Version> torch;  ///< Set where the code is torch's.
  bool is_sampled = false;
  std::string library;  ///< Set where others of its libraries have such code.
  /// The variable, and its value, with which the package loads a library that has the code.
  std::optional<std::pair<std::string, std::string>> setting;
};

/// It has GPU code, and only for the other maker's GPUs.
struct ForOtherGpuMaker {
  static constexpr Code k_code = Code::gpu_arch;
  bool is_for_amd = false;
  std::optional<Version> torch;
  bool also_uses_cpu = false;
};

struct AmdCodeElsewhere {
  static constexpr Code k_code = Code::unverified;
  std::optional<Version> torch;
};

struct OtherRocmMajor {
  static constexpr Code k_code = Code::torch_mismatch;
  Version built_for;
  TorchBuild have;
};

using RocmCauses = CauseList<AmdCodeLacking, ForOtherGpuMaker, AmdCodeElsewhere, OtherRocmMajor>;

}  // namespace whlfit
