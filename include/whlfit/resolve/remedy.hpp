#pragma once

#include "whlfit/resolve/resolver.hpp"

#include <optional>
#include <string>
#include <vector>

namespace whlfit {

/// Wheels that mend broken packages, without touching torch.
class Remedies {
 public:
  /// What to give up last: the version, or the project's own publisher.
  enum class Keep : uint8_t { version, publisher };

  Remedies(Resolver& resolver, const Environment& target, Keep keep)
      : m_resolver(resolver), m_target(target), m_keep(keep) {}

  /// Finds the wheel for a package, of `version` where one fits, and adds the way out to those of
  /// `findings` that it cures. `version` may be empty.
  void mend(const std::string& package, const std::string& version, Findings& findings);

  /// Where several wheels were found, puts one command for them all in place of each one's own.
  std::optional<Fix> combine(std::vector<WheelResult>& wheels) const;

 private:
  std::string command_for(const std::vector<Choice>& choices) const;

  Resolver& m_resolver;
  const Environment& m_target;
  Keep m_keep;
  std::vector<Choice> m_choices;
};

}  // namespace whlfit
