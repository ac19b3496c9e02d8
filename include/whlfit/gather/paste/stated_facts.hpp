#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/mentions.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// What a paste says of the machine that it came from.
struct PastedEnvironment {
  /// Takes each fact from the first of `texts` that has it. Positions are in the first.
  PastedEnvironment(Strings texts, const Knowledge& rules);

  /// Empty where it is not stated. The names are those in rules/paste.json.
  std::string operator[](const std::string& fact) const {
    return facts.contains(fact) ? facts.at(fact) : "";
  }

  /// The target, but for its torch.
  Environment target(const Knowledge& rules) const;
  /// What "2.51" or "2.11" stands for, where the other facts show that a dot was left out.
  std::optional<Version> torch_meant_by(const Version& typed, const Knowledge& rules) const;
  /// The build that a version stands for there. Says in `assumptions` what it guessed.
  Torch torch(Version version, const Environment& target, Problems& assumptions,
              const Knowledge& rules) const;

  std::map<std::string, std::string> facts;
  System system = System::gnu_linux;
  std::vector<TorchMention> torches;
  std::map<std::string, std::string> versions;  ///< Of the other installed packages.
  std::vector<Gpu> gpus;
  std::optional<WheelName> wheel;
};

}  // namespace whlfit
