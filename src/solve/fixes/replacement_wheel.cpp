#include "whlfit/solve/fixes/replacement_wheel.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/solve/fixes/alternatives.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whlfit {

InstallWheels Replacements::install(std::span<const Choice> choices) const {
  const auto& target = m_judge.target();
  InstallWheels action;
  for (const auto& choice : choices) {
    const auto& candidate = choice.candidate;
    action.wheels.push_back({candidate.file().name, candidate.file().version.without_local(),
                             choice.as_requirement().url, candidate.publication});
    if (!target.libc) {
      action.glibc_needed = std::max(action.glibc_needed, candidate.facts.known.glibc_needed);
    }
    // Of a paste's environment no package is known, so none is taken to be missing.
    for (const auto& requirement :
         target.packages.empty() ? std::vector<Requirement>()
                                 : applicable(candidate.facts.requires_dist(), target.markers())) {
      const auto have = target.version_of(requirement.name);
      if (requirement.name != k_torch && !(have && requirement.specifier.allows(*have))) {
        add_unique(action.dependencies, requirement.str());
      }
    }
  }
  return action;
}

Replacement Replacements::find(const std::string& package, const std::optional<Version>& version) {
  if (m_judge.rules().package(package).source_only) {
    return {{AskUser{AskUser::To::rebuild_or_remove, package}}};
  }
  const Requirement any{package};
  const auto same =
      version ? Requirement::parse(package + "==" + version->without_local().str()) : any;
  Resolution resolution;
  for (const bool official_only : {m_keep == Keep::publisher, false}) {
    for (const auto* requirement : {&same, &any}) {
      resolution = m_resolver.resolve(*requirement, m_judge,
                                      {.shortlist = {.official_only = official_only}});
      if (resolution.chosen) {
        return {{install({&m_choices.emplace_back(*resolution.chosen), 1})}};
      }
    }
  }
  if (verdict_of(resolution.findings) != Verdict::incompatible) {
    return {{FindWheel{FindWheel::Because::this_fails, package}}};
  }
  add_alternatives(resolution, m_resolver, any, m_judge);
  const auto none =
      std::ranges::find_if(resolution.findings, &Problem::is<NoWheel>, &Finding::problem);
  return none == resolution.findings.end() ? Replacement()
                                           : Replacement{none->fixes, !none->fixes.empty()};
}

std::optional<Action> Replacements::all_at_once() const {
  return m_choices.size() < 2 ? std::nullopt : std::optional<Action>(install(m_choices));
}

void offer(const Replacement& replacement, Finding& finding) {
  finding.fixes.insert(finding.fixes.begin(), replacement.fixes.begin(), replacement.fixes.end());
  finding.no_wheel_fits = replacement.no_wheel_fits;
}

}  // namespace whlfit
