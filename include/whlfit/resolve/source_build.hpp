#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

/// What a source build would use on this machine.
struct Toolchain {
  std::string nvcc;
  std::optional<Version> cuda;
  std::optional<Version> gcc;
  uint64_t memory = 0;
  size_t cores = 1;
};

Toolchain find_toolchain();

/// What would make a build fail.
Findings judge_toolchain(const Toolchain& toolchain, const std::string& package,
                         const Environment& target);

/// One command: for the target's GPUs only, with as many jobs as fit, and no isolation or cached
/// build. `toolchain` is absent for a machine that is not at hand.
Fix source_build_fix(const Requirement& requirement, const Environment& target,
                     const std::optional<Toolchain>& toolchain);

}  // namespace whlfit
