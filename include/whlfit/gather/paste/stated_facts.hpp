#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// What a paste says of the machine that it came from.
struct PastedEnvironment {
  struct TorchMention {
    Version version;
    size_t position = 0;
  };

  /// Takes each fact from the first of `texts` that has it. Positions are in the first.
  PastedEnvironment(const Strings& texts, const Knowledge& rules);

  /// Empty where it is not stated. The names are those in rules/paste.json.
  std::string operator[](const std::string& fact) const {
    return facts.contains(fact) ? facts.at(fact) : "";
  }

  /// The target, with the torch that was mentioned at `chosen`. Says in `assumptions` what it
  /// guessed.
  Environment target(const TorchMention* chosen, Problems& assumptions,
                     const Knowledge& rules) const;

  std::map<std::string, std::string> facts;
  std::vector<TorchMention> torches;  ///< In order, one for each version.
  std::vector<Gpu> gpus;
  std::optional<WheelName> wheel;
};

/// The version that a text gives for a package, as pip, conda or a person would write it.
std::string stated_version(std::string_view text, const std::string& package);

}  // namespace whlfit
