#include "whlfit/judge/checks/pins.hpp"

#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

bool allows_major(Specifier specifier, uint64_t major) {
  specifier.add(compared_with(">=", Version::of({major})));
  specifier.add(compared_with("<", Version::of({major + 1})));
  return specifier.can_be_met();
}

bool allows_2(const Specifier& specifier) {
  return allows_major(specifier, 2);
}

}  // namespace

Pins::Pins(const Environment& target, const Knowledge* rules) : m_markers(target.markers()) {
  for (const auto& package : target.packages) {
    if (package.is_being_replaced) {
      continue;
    }
    m_versions.emplace(package.name, package.version);
    for (const auto& line : package.requires_dist) {
      if (auto project = project_required_by(line); project != package.name) {
        m_by_project[std::move(project)].push_back({package.name, line});
      }
    }
    if (rules != nullptr && !rules->package(package.name).version_limits.empty()) {
      for (const auto* limit :
           version_limits_of(package.name, Version::parse(package.version), target, *rules)) {
        m_by_project[limit->accepts.name].push_back({package.name, limit->accepts.str()});
      }
    }
  }
}

std::optional<Version> Pins::version_of(const std::string& project) const {
  const auto found = m_versions.find(project);
  return found == m_versions.end() ? std::nullopt : Version::parse(found->second);
}

std::vector<const PackageRules::VersionLimit*> version_limits_of(
    const std::string& package, const std::optional<Version>& version, const Environment& target,
    const Knowledge& rules) {
  std::vector<const PackageRules::VersionLimit*> limits;
  for (const auto& limit : rules.package(package).version_limits) {
    if (version && limit.versions.allows(*version) && !has(target.switches, limit.unless_set)) {
      limits.push_back(&limit);
    }
  }
  return limits;
}

std::vector<VersionConflict> Pins::on(const std::string& project) const {
  std::vector<VersionConflict> pins;
  if (const auto lines = m_by_project.find(project); lines != m_by_project.end()) {
    for (const auto& [user, text] : lines->second) {
      for (const auto& requirement : applicable({text}, m_markers)) {
        pins.push_back({user, project, requirement.specifier});
      }
    }
  }
  return pins;
}

std::optional<Specifier> pin_on_other_half(const Distribution& package, const std::string& half,
                                           MarkerEnvironment markers, const Knowledge& rules) {
  static const Regex extra(R"(extra\s*==\s*['"](?<name>[^'"]+))");
  const auto own =
      half.starts_with(package.name + "-") ? Version::parse(package.version) : std::nullopt;
  if (!own) {
    return std::nullopt;
  }
  std::optional<Specifier> pin;
  for (const auto& text : package.requires_dist) {
    for (const auto& match :
         project_required_by(text) == half ? extra.search_all(text) : std::vector<Match>()) {
      markers["extra"] = match["name"];
      for (const auto& line : applicable({text}, markers)) {
        // Nothing says which extra was chosen, so a range goes before an exact pin.
        if (line.specifier.ends_at(*own) && !matches_any(match["name"], rules.development_extras) &&
            (!pin || pin->pinned())) {
          pin = line.specifier;
        }
      }
    }
  }
  return pin;
}

std::vector<VersionConflict> Pins::on_other_half(const std::string& project,
                                                 const Knowledge& rules) const {
  const auto lines = m_by_project.find(project);
  if (lines == m_by_project.end()) {
    return {};
  }
  std::map<std::string, Strings> by_user;
  for (const auto& [user, text] : lines->second) {
    if (project.starts_with(user + "-")) {
      by_user[user].push_back(text);
    }
  }
  std::vector<VersionConflict> pins;
  for (const auto& [user, texts] : by_user) {
    if (const auto pin =
            pin_on_other_half({user, m_versions.at(user), texts}, project, m_markers, rules)) {
      pins.push_back({user, project, *pin});
    }
  }
  return pins;
}

std::vector<VersionConflict> Pins::all_on(const std::string& project,
                                          const Knowledge& rules) const {
  auto pins = on_other_half(project, rules);
  append(pins, on(project));
  return pins;
}

bool Pins::allow_numpy(uint64_t major) const {
  const auto [known, is_new] = m_allow_numpy.try_emplace(major);
  if (is_new) {
    known->second = std::ranges::all_of(on(std::string(k_numpy)), [&](const VersionConflict& pin) {
      return allows_major(pin.allowed, major);
    });
  }
  return known->second;
}

Problems judge_pins_on(const WheelFacts& facts, const Pins& pins, const Environment& target,
                       const Knowledge& rules) {
  const auto version = facts.version();
  // An installed torch's pins on NVIDIA's wheels have a check of their own.
  const bool has_own_check =
      rules.cuda.is_package(facts.name()) && target.torch.origin() != Origin::content;
  Problems problems;
  for (const auto& pin : pins.on(facts.name())) {
    if (version && !pin.allowed.allows(*version) && !(has_own_check && pin.installed == k_torch)) {
      problems.emplace_back(pin, Certainty::possible);
    }
  }
  return problems;
}

Problems judge_broken_pins(const WheelFacts& facts, const Pins& pins, const Environment& target,
                           const Knowledge& rules) {
  const auto has_own_check = [&](const std::string& user, const std::string& package) {
    return package == k_torch || (user == k_torch && rules.cuda.brings_libraries(package));
  };
  Problems problems;
  const auto name = facts.name();
  const bool is_native = !facts.binary_list().empty();
  // Another torch is always installed with all that it pins.
  if (name == k_torch && !facts.is_installed()) {
    return {};
  }
  for (const auto& line : is_native || !facts.is_installed() ? facts.requires_dist() : Strings()) {
    const auto project = project_required_by(line);
    const auto have = pins.version_of(project);
    if (!have || project == name || has_own_check(name, project)) {
      continue;
    }
    std::vector<PinBroken> wanted;
    for (const auto& requirement : applicable({line}, pins.markers())) {
      wanted.push_back({name, project, requirement.specifier, *have});
    }
    for (const auto& pin : project.starts_with(name + "-") ? pins.on_other_half(project, rules)
                                                           : std::vector<VersionConflict>()) {
      if (pin.installed == name) {
        wanted.push_back({name, project, pin.allowed, *have, false,
                          facts.is_installed() ? std::nullopt : facts.version()});
      }
    }
    for (const auto& pin : wanted) {
      // Where its files are not at hand it may well be native.
      if (!pin.allowed.allows(*have) &&
          target.libraries->libraries_of(*target.package(project)) != Strings()) {
        problems.emplace_back(pin, Certainty::possible);
      }
    }
  }
  const auto version = facts.version();
  if (!version || !is_native || name == k_torch) {
    return merged(problems);
  }
  const auto on_it =
      facts.is_installed() ? pins.all_on(name, rules) : pins.on_other_half(name, rules);
  for (const auto& pin : on_it) {
    if (!pin.allowed.allows(*version) && !has_own_check(pin.installed, name)) {
      problems.emplace_back(
          PinBroken{pin.installed, name, pin.allowed, *version, !facts.is_installed()},
          Certainty::possible);
    }
  }
  return merged(problems);
}

bool is_tied_to_torch(const WheelFacts& facts, const Environment& target, const Knowledge& rules) {
  const auto& package = rules.package(facts.name());
  return facts.names_its_torch() || package.follows_torch || package.needs_cuda ||
         torch_required_by(facts, target);
}

std::optional<Specifier> torch_required_by(const WheelFacts& facts, const Environment& target) {
  std::optional<Specifier> all;
  for (const auto& requirement : target.requirements_on(k_torch, facts.requires_dist())) {
    (all ? *all : all.emplace()).add(requirement.specifier);
  }
  return all;
}

Problems judge_torch_pin(const WheelFacts& facts, const Environment& target) {
  const auto wanted = torch_required_by(facts, target);
  auto have = wanted && target.torch ? target.version_of(k_torch) : std::nullopt;
  if (!wanted || !have || target.overrides_torch || wanted->allows(*have)) {
    return {};
  }
  // PyPI's torch has no local part in its metadata, and a described one may have either form.
  if (target.torch->described && have->local.empty()) {
    have->local = target.torch->channel();
  }
  if (wanted->allows(*have)) {
    return {};
  }
  return {{PinReplacesTorch{*wanted, target.torch->version, facts.is_installed()},
           Certainty::possible}};
}

Problems judge_numpy_for_torch(const WheelFacts& facts, const Environment& target,
                               const Knowledge& rules) {
  const auto numpy_2 = Version::of({2});
  if (facts.is_installed() || !target.torch || !rules.torch.needs_numpy_1(target.torch->version) ||
      target.version_of(k_numpy) >= numpy_2) {
    return {};
  }
  for (const auto& requirement : target.requirements_on(k_numpy, facts.requires_dist())) {
    if (!allows_major(requirement.specifier, 1) && allows_major(requirement.specifier, 2)) {
      const Problem problem(TorchNeedsNumpy1{*target.torch, numpy_2}, Certainty::possible,
                            {Named{Named::As::text, requirement.str()}});
      return {problem.brought_by_wheel()};
    }
  }
  return {};
}

bool brings_numpy_2(const WheelFacts& facts, const Environment& target, const Pins& pins) {
  const auto wanted = target.requirements_on(k_numpy, facts.requires_dist());
  const auto asked = target.asked_versions.find(k_numpy);
  return !wanted.empty() && !facts.is_installed() && !target.python->is_described() &&
         target.package(k_numpy) == nullptr &&
         (asked == target.asked_versions.end() || allows_2(asked->second)) &&
         std::ranges::all_of(wanted, allows_2, &Requirement::specifier) && pins.allow_numpy(2);
}

bool will_get_other_numpy(const WheelFacts& facts, const Environment& target) {
  const auto* numpy = target.package(k_numpy);
  return target.is_judged_again && !facts.is_installed() && numpy != nullptr &&
         (numpy->is_being_replaced || !judge_numpy_pin(facts, target).empty());
}

Problems judge_numpy_pin(const WheelFacts& facts, const Environment& target) {
  const auto numpy = target.version_of(k_numpy);
  if (!numpy) {
    return {};
  }

  for (const auto& requirement : target.requirements_on(k_numpy, facts.requires_dist())) {
    if (!requirement.specifier.allows(*numpy) &&
        !allows_major(requirement.specifier, (*numpy)[0])) {
      return {{RequiresOtherNumpy{requirement.str(), *numpy}, Certainty::possible}};
    }
  }
  return {};
}

}  // namespace whlfit
