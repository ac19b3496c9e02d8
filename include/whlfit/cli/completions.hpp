#pragma once

#include "whlfit/base/text.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// A command as completion sees it.
struct CommandOutline {
  struct Option {
    std::string name;  ///< Without its dashes.
    std::string description;
    bool takes_value = false;
    Strings choices;
  };

  std::string name;
  std::string description;
  Strings actions;
  std::vector<Option> options;
};

/// `shell` is "bash", "zsh" or "fish".
std::string completion_script(const std::string& shell,
                              const std::vector<CommandOutline>& commands);

}  // namespace whlfit
