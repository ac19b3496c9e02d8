// What packages require of each other, against what is there.

#pragma once

#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace whlfit {

/// What the packages of an environment require of each other, whether or not it is met.
class Pins {
 public:
  /// With `rules`, the versions that a package's own code accepts count too.
  explicit Pins(const Environment& target, const Knowledge* rules = nullptr);
  /// Whether it is there, and is not about to be replaced.
  bool stays(const std::string& project) const { return m_versions.contains(project); }
  /// Nothing unless it stays.
  std::optional<Version> version_of(const std::string& project) const;
  const MarkerEnvironment& markers() const { return m_markers; }
  std::vector<VersionConflict> on(const std::string& project) const;
  /// Those of which it is the other half.
  std::vector<VersionConflict> on_other_half(const std::string& project,
                                             const Knowledge& rules) const;
  /// Those of both kinds.
  std::vector<VersionConflict> all_on(const std::string& project, const Knowledge& rules) const;
  /// Whether each package accepts some NumPy of that major.
  bool allow_numpy(uint64_t major) const;

 private:
  struct Line {
    std::string user;
    std::string text;  ///< Parsed only when it is asked for, since that is slow.
  };

  MarkerEnvironment m_markers;
  std::unordered_map<std::string, std::vector<Line>> m_by_project;
  std::unordered_map<std::string, std::string> m_versions;
  mutable std::map<uint64_t, bool> m_allow_numpy;
};

/// One under an extra, where a package asks for a part of itself up to its own version, as psycopg
/// does for psycopg-binary. Installers do not keep to it, and its code does.
std::optional<Specifier> pin_on_other_half(const Distribution& package, const std::string& half,
                                           MarkerEnvironment markers, const Knowledge& rules);

/// Those that this wheel's version would break. `pins` are the target's.
Problems judge_pins_on(const WheelFacts& facts, const Pins& pins, const Environment& target,
                       const Knowledge& rules);

/// Those that its dependencies break, and for an installed package those that it breaks itself.
/// Only a package with native code is held to a pin. torch and NVIDIA's wheels have checks of their
/// own.
Problems judge_broken_pins(const WheelFacts& facts, const Pins& pins, const Environment& target,
                           const Knowledge& rules);

/// Those of the rules that hold for this version here.
std::vector<const PackageRules::VersionLimit*> version_limits_of(
    const std::string& package, const std::optional<Version>& version, const Environment& target,
    const Knowledge& rules);

/// By its metadata, its name or the rules.
bool is_tied_to_torch(const WheelFacts& facts, const Environment& target, const Knowledge& rules);

/// Nothing where it does not require torch.
std::optional<Specifier> torch_required_by(const WheelFacts& facts, const Environment& target);

/// Whether installing it with its dependencies would replace torch.
Problems judge_torch_pin(const WheelFacts& facts, const Environment& target);

/// Whether installing it with its dependencies would bring NumPy 2 to a torch that cannot use it.
Problems judge_numpy_for_torch(const WheelFacts& facts, const Environment& target,
                               const Knowledge& rules);

/// Whether NumPy is not installed, and an installer would take NumPy 2 for this wheel.
bool brings_numpy_2(const WheelFacts& facts, const Environment& target, const Pins& pins);

/// A module that is built for NumPy 2 loads under NumPy 1, but its package may still refuse to
/// work.
Problems judge_numpy_pin(const WheelFacts& facts, const Environment& target);

/// Whether the installed NumPy will be gone by the time that this wheel is in place.
bool will_get_other_numpy(const WheelFacts& facts, const Environment& target);

}  // namespace whlfit
