// What rules/rocm.json knows: AMD's GPUs, which code runs on them, and ROCm's libraries.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

struct RocmRules {
  struct Card {
    std::string target;
    Strings names;
  };

  std::vector<Card> cards;
  std::map<std::string, Strings> generic_targets;
  std::map<std::string, Strings> overrides;
  Strings built_into_processors;
  Strings portable_targets;  ///< Compiled for whatever GPU is there.
  Strings libraries;         ///< Patterns of those that a ROCm torch brings.

  /// Lays a file's `rocm` object over what is known so far.
  void add(const JsonView& json);

  /// "gfx942" or a name such as "MI300X". Nothing where it is neither.
  std::optional<AmdGpu> gpu_named(const std::string& text) const;
  bool runs_on(const AmdCode& code, std::string_view gpu) const;
  /// Those on which it does not run, without repeats.
  std::vector<AmdGpu> unserved(const AmdCode& code, const std::vector<AmdGpu>& gpus) const;
  /// The HSA_OVERRIDE_GFX_VERSION with which `gpu` can use that code. Empty where there is none.
  std::string override_for(const AmdCode& code, std::string_view gpu) const;
  /// Every chip that it has code for, without features.
  Strings chips_of(const AmdCode& code) const;
  bool is_library(std::string_view file_name) const;
};

}  // namespace whlfit
