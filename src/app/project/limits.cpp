#include "whlfit/app/project/limits.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/solve/joint.hpp"

#include <optional>
#include <string>
#include <vector>

namespace whlfit {

std::optional<Requirement> limit_against(const Problem& problem) {
  const auto* dropped = problem.as<UsesDroppedName>();
  const auto* refuses = problem.as<RefusesVersion>();
  if (dropped != nullptr || refuses != nullptr) {
    const auto& pin = dropped != nullptr ? dropped->pin : refuses->pin;
    return Requirement{.name = pin.package, .specifier = pin.allowed};
  }
  if (problem.code() == Code::numpy_abi) {
    return Requirement{.name = std::string(k_numpy),
                       .specifier = compared_with("<", Version::of({2}))};
  }
  return std::nullopt;
}

Requirement other_than(const std::string& name, const Version& version) {
  return {.name = name, .specifier = compared_with("!=", version)};
}

std::vector<Requirement> foreseen_limits(const Environment& target, const Knowledge& rules) {
  const auto can_be_met = [&](const Requirement& line) {
    auto both = line.specifier;
    const auto asked = target.asked_versions.find(line.name);
    both.add(asked == target.asked_versions.end() ? Specifier() : asked->second);
    return both.can_be_met();
  };
  std::vector<Requirement> limits;
  for (const auto& package : rules.packages) {
    for (const auto& check : package.version_limits) {
      // No one range is the opposite of any other kind.
      const auto versions = check.versions.str();
      if (!versions.starts_with(">=") || contains(versions, ",") || !check.unless_set.empty() ||
          can_be_met(check.accepts)) {
        continue;
      }
      const Requirement before{
          .name = package.name,
          .specifier = compared_with("<", Version::require(versions.substr(2)))};
      // Otherwise the set is judged as it is asked for, which gives the reason.
      if (can_be_met(before)) {
        limits.push_back(before);
      }
    }
  }
  return limits;
}

}  // namespace whlfit
