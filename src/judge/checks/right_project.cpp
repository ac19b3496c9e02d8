#include "whlfit/judge/checks/right_project.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// Only the names are looked at, since `doctor` asks this of every package.
bool may_need_placeholder(const WheelFacts& facts, const Knowledge& rules) {
  const auto names_it = [&](const PackageRules& package) {
    return package.has_placeholder() &&
           std::ranges::any_of(facts.requires_dist(), [&](const std::string& line) {
             return line.starts_with(package.name);
           });
  };
  return !facts.requires_dist().empty() && std::ranges::any_of(rules.packages, names_it);
}

/// Of two that are installed, only the one that fails is told.
Problems clashes_of(const WheelFacts& facts, const Environment& target, const Knowledge& rules) {
  const auto is_there = [&](const std::string& name) {
    return name == facts.name() || target.package(name) != nullptr ||
           target.asked_for.contains(name);
  };
  Problems problems;
  for (const auto& package : rules.packages) {
    for (const auto& clash : package.fails_beside) {
      const bool is_own = package.name == facts.name();
      if (!is_own && (facts.is_installed() || clash.package != facts.name())) {
        continue;
      }
      if (!is_own && target.asked_for.contains(package.name)) {
        continue;  // The version that comes is judged itself.
      }
      const auto version = is_own ? facts.version() : target.version_of(package.name);
      if (version && clash.versions.allows(*version) && is_there(clash.package) &&
          !is_there(clash.unless)) {
        problems.emplace_back(FailsBeside{package.name, clash.package, clash.reason},
                              Certainty::possible);
      }
    }
  }
  return problems;
}

}  // namespace

std::vector<Requirement> needs_from_elsewhere(const WheelFacts& facts, const Strings& extras,
                                              const Environment& target, const Knowledge& rules) {
  auto needs = requirements_with(extras, facts.requires_dist(), target);
  const auto version = facts.version();
  for (const auto& [versions, package] : rules.package(facts.name()).needs) {
    if (!facts.metadata && version && versions.allows(*version)) {
      needs.push_back({.name = package});
    }
  }
  std::erase_if(needs, [&](const Requirement& need) {
    const auto have = target.version_of(need.name);
    const auto& package = rules.package(need.name);
    const bool is_empty = have && package.has_placeholder() && package.is_impostor(*have);
    const bool is_there =
        (have && need.specifier.allows(*have) && !is_empty) || package.is_prebuilt_in(target);
    return is_there || !need.url.empty() || !rules.comes_from_elsewhere(need.name);
  });
  for (auto& need : needs) {
    need.marker.clear();
  }
  return needs;
}

Problems judge_right_project(const WheelFacts& facts, const Environment& target,
                             const Knowledge& rules) {
  auto problems = clashes_of(facts, target, rules);
  const auto& package = rules.package(facts.name());
  const auto version = package.impostor ? facts.version() : std::nullopt;
  // Beside no torch, an installed namesake is most likely what was meant.
  const bool is_in_doubt = facts.is_installed() ? facts.binary_list().empty() && target.torch &&
                                                      !package.has_placeholder()
                                                : facts.file && facts.file->platform == "any";
  if (version && is_in_doubt && package.is_impostor(*version)) {
    problems.emplace_back(Namesake{facts.name(), package.impostor->what}, Certainty::possible);
  } else if (facts.holds_nothing && facts.requires_dist().empty()) {
    problems.emplace_back(EmptyWheel{}, Certainty::possible);
  }
  if (target.gets_needs_from_elsewhere || !may_need_placeholder(facts, rules)) {
    return problems;
  }
  for (const auto& need : needs_from_elsewhere(facts, {}, target, rules)) {
    if (rules.package(need.name).has_placeholder()) {
      problems.emplace_back(NeedsRealPackage{facts.name(), need.str()}, Certainty::possible);
    }
  }
  return problems;
}

}  // namespace whlfit
