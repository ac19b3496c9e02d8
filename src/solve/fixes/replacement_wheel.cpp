#include "whlfit/solve/fixes/replacement_wheel.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/solve/fixes/alternatives.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/fixes/source_build.hpp"
#include "whlfit/solve/fixes/trial.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Only its libraries can tell a wheel from the broken install that has the same version.
bool may_be_installed(const Choice& choice, const std::optional<Version>& installed) {
  return choice.details.basis != Basis::binary && choice.candidate.file().version == installed;
}

}  // namespace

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
    // A paste does not list all packages, so none is taken to be missing.
    for (const auto& requirement :
         target.pasted || target.packages.empty()
             ? std::vector<Requirement>()
             : applicable(candidate.facts.requires_dist(), target.markers())) {
      const auto have = target.version_of(requirement.name);
      if (requirement.name != k_torch && !(have && requirement.specifier.allows(*have))) {
        add_unique(action.dependencies, requirement.str());
      }
    }
  }
  return action;
}

Resolution Replacements::choose(const std::vector<Requirement>& in_order, bool official_only) {
  Resolution best;
  for (const auto& requirement : in_order) {
    auto resolution =
        m_resolver.resolve(requirement, m_judge, {.shortlist = {.official_only = official_only}});
    // One that was built for a nightly, or another release, may be the very one that failed.
    const auto is_doubt = [](const Finding& finding) {
      return finding.problem.code() == Code::torch_untested;
    };
    if (resolution.chosen && std::ranges::none_of(resolution.findings, is_doubt)) {
      return resolution;
    }
    if (!best.chosen) {
      best = std::move(resolution);
    }
  }
  return best;
}

Replacement Replacements::instead(Resolution resolution, const Requirement& requirement) {
  add_alternatives(resolution, m_resolver, requirement, m_judge);
  const auto none =
      std::ranges::find_if(resolution.findings, &Problem::is<NoWheel>, &Finding::problem);
  if (none == resolution.findings.end()) {
    return {};
  }
  auto fixes = advice_for(requirement.name, m_judge.target(), m_judge.rules());
  append(fixes, none->fixes);
  return {fixes, !fixes.empty()};
}

Replacement Replacements::find(const std::string& package, const std::optional<Version>& version) {
  if (m_judge.rules().package(package).source_only) {
    auto plan = plan_source_build({.requirement = {package}, .is_again = true}, {},
                                  m_resolver.supply(), m_judge.target(), m_judge.rules());
    auto fixes = plan.build ? Actions{*plan.build} : Actions();
    fixes.emplace_back(AskUser{AskUser::To::uninstall_if_unused, package});
    return {fixes};
  }
  if (has_no_build_for_amd(package, m_judge.target(), m_judge.rules())) {
    return {advice_for(package, m_judge.target(), m_judge.rules())};
  }
  auto resolution = choose(own_version_first(package, version));
  if (resolution.chosen && !may_be_installed(*resolution.chosen, version)) {
    return {{install({&m_choices.emplace_back(*resolution.chosen), 1})}};
  }
  if (verdict_of(resolution.findings) == Verdict::incompatible) {
    return instead(std::move(resolution), {package});
  }
  if (auto advice = advice_for(package, m_judge.target(), m_judge.rules());
      !advice.empty() && m_judge.target().is_linux()) {
    return {std::move(advice)};
  }
  const auto renamed =
      those_that_hold(builds_for_own_cuda(package, m_judge.target(), m_judge.rules()),
                      m_judge.target(), m_judge.rules());
  return {renamed.empty() ? Actions{FindWheel{FindWheel::Because::this_fails, package}} : renamed};
}

std::optional<Action> Replacements::all_at_once() const {
  return m_choices.size() < 2 ? std::nullopt : std::optional<Action>(install(m_choices));
}

std::vector<Requirement> own_version_first(const std::string& package,
                                           const std::optional<Version>& version) {
  if (!version) {
    return {{package}};
  }
  return {Requirement::parse(package + "==" + version->without_local().str()), {package}};
}

void offer(const Replacement& replacement, Finding& finding) {
  put_first(replacement.fixes, finding);
  finding.no_wheel_fits = replacement.no_wheel_fits;
}

}  // namespace whlfit
