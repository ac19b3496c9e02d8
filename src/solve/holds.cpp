#include "whlfit/solve/holds.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// Calls `visit` with each requirement that torch has, directly or not, and the package that has
/// it.
void walk_torchs_needs(const Environment& target,
                       const std::function<void(const std::string&, const Requirement&)>& visit) {
  std::set<std::pair<std::string, Strings>> seen;
  std::vector<Requirement> waiting{{.name = std::string(k_torch)}};
  while (target.keeps_torch() && !waiting.empty()) {
    const auto next = std::move(waiting.back());
    waiting.pop_back();
    const auto* package = target.package(next.name);
    if (package == nullptr || !seen.emplace(next.name, next.extras).second) {
      continue;
    }
    for (const auto& requirement : requirements_with(next.extras, package->requires_dist, target)) {
      visit(package->name, requirement);
      waiting.push_back(requirement);
    }
  }
}

/// `==2.4.0` would let 2.4.0+cu118 in.
Specifier exactly(const Version& version) {
  return Specifier::parse((version.local.empty() ? "===" : "==") + version.str()).value();
}

const Change* change_of(const std::string& name, const Changes& changes) {
  const auto found = std::ranges::find(changes, name, &Change::name);
  return found == changes.end() ? nullptr : &*found;
}

}  // namespace

std::set<std::string> needed_by_torch(const Environment& target) {
  std::set<std::string> names;
  if (target.keeps_torch()) {
    names.emplace(k_torch);
  }
  walk_torchs_needs(target, [&](const std::string& /*holder*/, const Requirement& requirement) {
    names.insert(requirement.name);
  });
  return names;
}

UnmetNeeds unmet_needs_of_torch(const Environment& target) {
  UnmetNeeds unmet;
  walk_torchs_needs(target, [&](const std::string& holder, const Requirement& requirement) {
    if (!is_met(requirement, target)) {
      unmet[holder].push_back(requirement.str());
    }
  });
  return unmet;
}

std::vector<VersionConflict> held_for_torch(const Environment& target, const Knowledge& rules) {
  if (!target.torch) {
    return {};
  }
  const std::string torch(k_torch);
  std::vector<VersionConflict> holds;
  if (target.keeps_torch()) {
    holds.push_back(
        {torch, torch, exactly(target.version_of(torch).value_or(target.torch->version))});
  }
  walk_torchs_needs(target, [&](const std::string& holder, const Requirement& requirement) {
    const auto have = target.version_of(requirement.name);
    const bool is_fixed = have && !target.package(requirement.name)->is_being_replaced &&
                          (requirement.specifier.pinned() || !requirement.specifier.allows(*have));
    if (is_fixed || !requirement.specifier.empty()) {
      holds.push_back(
          {holder, requirement.name, is_fixed ? exactly(*have) : requirement.specifier});
    }
  });
  // Such a torch does not say so in its metadata.
  if (rules.torch.needs_numpy_1(target.torch->version) &&
      (target.moves_torch || target.version_of(k_numpy) < Version::of({2}))) {
    holds.push_back({torch, std::string(k_numpy), compared_with("<", Version::of({2}))});
  }
  return holds;
}

Requirement within_asked_versions(Requirement requirement, const Environment& target) {
  if (const auto asked = target.asked_versions.find(requirement.name);
      asked != target.asked_versions.end()) {
    requirement.specifier.add(asked->second);
  }
  return requirement;
}

bool is_met(const Requirement& requirement, const Environment& target) {
  const auto have = target.version_of(requirement.name);
  return have && requirement.specifier.allows(*have);
}

std::vector<VersionConflict> pins_broken_by(const Changes& changes, const Environment& target) {
  std::vector<VersionConflict> broken;
  const Pins pins(target);
  for (const auto& change : changes) {
    const auto before = Version::parse(change.from);
    const auto after = Version::parse(change.to);
    if (!before || !after) {
      continue;
    }
    for (const auto& pin : pins.on(change.name)) {
      if (change_of(pin.installed, changes) == nullptr && pin.allowed.allows(*before) &&
          !pin.allowed.allows(*after)) {
        broken.push_back(pin);
      }
    }
  }
  return broken;
}

std::vector<VersionConflict> halves_parted_by(const Changes& changes, const Environment& target,
                                              const Knowledge& rules) {
  std::vector<VersionConflict> broken;
  const Pins pins(target);
  for (const auto& change : changes) {
    const auto after = Version::parse(change.to);
    for (const auto& pin : pins.on_other_half(change.name, rules)) {
      if (change_of(pin.installed, changes) == nullptr && after && !pin.allowed.allows(*after)) {
        broken.push_back(pin);
      }
    }
  }
  return broken;
}

std::set<std::string> users_of(const Changes& changes, const Environment& target,
                               const Knowledge& rules) {
  Strings waiting;
  for (const auto& change : changes) {
    if (!change.from.empty()) {
      waiting.push_back(change.name);
    }
  }
  std::set<std::string> users;
  const auto add = [&](const std::string& name) {
    if (change_of(name, changes) == nullptr && users.insert(name).second) {
      waiting.push_back(name);
    }
  };
  // torch uses NumPy wherever it finds it, and does not require it.
  if (target.package(k_torch) != nullptr && has(waiting, k_numpy)) {
    add(std::string(k_torch));
  }
  const Pins pins(target);
  // A package takes up its other half as soon as that is there.
  for (const auto& change : changes) {
    for (const auto& pin : pins.on_other_half(change.name, rules)) {
      add(pin.installed);
    }
  }
  while (!waiting.empty()) {
    const auto name = std::move(waiting.back());
    waiting.pop_back();
    for (const auto& pin : pins.all_on(name, rules)) {
      add(pin.installed);
    }
  }
  return users;
}

}  // namespace whlfit
