// What the judge finds.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct LibraryResult {
  std::string path;
  bool required = true;
  std::optional<bool> loads;
  Strings missing_libraries;
  Strings missing_versions;
  Strings missing_symbols;
  bool standalone = false;  ///< It loads by itself, with no sibling loaded first.
  bool is_module = false;
  bool only_with_torch = false;  ///< It loads where the user has imported torch first.
};

/// A check that could not be made, and whose absence is no fault.
enum class Unchecked : uint8_t { gpu, driver, torch, binary, sha256, programs };

/// What tells which GPUs and drivers a wheel serves.
struct Served {
  GpuCode code;
  uint64_t cuda_major = 0;  ///< 0 where unknown.
};

/// What is learnt of a wheel besides its problems.
struct WheelDetails {
  std::vector<LibraryResult> libraries;
  std::vector<Unchecked> not_checked;
  Served serves;
  Basis basis = Basis::name;
  bool partly_read = false;  ///< Not every byte of its libraries was.
  bool builds_on_torch = false;
  bool links_torch = false;
  bool uses_gpu = false;
};

struct WheelAssessment {
  Problems problems;
  WheelDetails details;
  /// While this is not empty, one of the problems says that the verdict is not final.
  ReadRequest wanted;
};

struct Assessment {
  Problems environment;
  /// What anything that is built on the environment's torch inherits from it.
  std::optional<Problem> from_torch;
  std::vector<WheelAssessment> wheels;  ///< In the order given.
};

}  // namespace whlfit
