#include "whlfit/app/install/optional_torch.hpp"

#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/solve/holds.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

std::vector<Requirement> torch_needs_in(const Strings& requires_dist, const Judge& judge) {
  auto needs = requirements_with(judge.rules().install.torch_extras, requires_dist, judge.target());
  std::erase_if(needs, [](const Requirement& need) { return need.name != k_torch; });
  return needs;
}

std::optional<CannotUseTorch> unmet_by_torch(const Distribution& package, const Judge& judge) {
  const auto have = judge.target().version_of(k_torch);
  for (const auto& need : torch_needs_in(package.requires_dist, judge)) {
    if (have && !need.specifier.allows(*have)) {
      return CannotUseTorch{package.name + " " + package.version, need.str(), *have};
    }
  }
  return std::nullopt;
}

/// A version from before the package had such an extra says nothing, and does not count.
std::optional<Resolution> newest_for_this_torch(Requirement wanted, ResolveJob& job) {
  append(wanted.extras, job.judge.rules().install.torch_extras);
  auto found = job.resolver.resolve(wanted, job.judge, {.shortlist = {.any_major = true}});
  if (!found.chosen || verdict_of(found.findings) > Verdict::risky ||
      torch_needs_in(found.chosen->candidate.facts.requires_dist(), job.judge).empty()) {
    return std::nullopt;
  }
  return found;
}

Specifier up_to(const Resolution& resolution) {
  return compared_with("<=", resolution.chosen.value().candidate.file().version);
}

/// All that the plan, the installed packages and the user's constraints ask of a dependency.
Requirement asked_of_dependency(const std::string& name, const Plan& plan, const ResolveJob& job) {
  const auto& target = job.judge.target();
  Requirement wanted{.name = name};
  for (const auto& package : plan.packages) {
    for (const auto& need : target.requirements_on(name, package.staged.requires_dist)) {
      wanted.specifier.add(need.specifier);
    }
  }
  auto holds = first_holds(job);
  append(holds, job.judge.pins().on(name));
  for (const auto& hold : holds) {
    if (hold.package == name) {
      wanted.specifier.add(hold.allowed);
    }
  }
  return wanted;
}

}  // namespace

void prefer_versions_for_this_torch(ResolveJob& job) {
  for (size_t index = 0; index < job.report.results.size(); ++index) {
    auto& result = job.report.results[index];
    auto& wanted = job.wanted[index];
    if (!result.chosen || !wanted.url.empty()) {
      continue;
    }
    const auto& newest = result.chosen->candidate;
    const auto& version = newest.file().version;
    const auto cause =
        unmet_by_torch({wanted.name, version.str(), newest.facts.requires_dist()}, job.judge);
    if (auto older = cause ? newest_for_this_torch(wanted, job) : std::nullopt) {
      wanted.specifier.add(up_to(*older));
      older->requirement = result.requirement;
      older->chosen.value().extras = wanted.extras;
      older->rejected = {{.url = newest.listed.url,
                          .reason = {*cause, Certainty::possible},
                          .version = version.without_local(),
                          .opened = true}};
      result = std::move(*older);
    }
  }
}

std::optional<Harm> judge_optional_torch(Plan& plan, ResolveJob& job) {
  for (const auto& package : plan.packages) {
    const auto& name = package.change.name;
    const auto cause = unmet_by_torch(package.staged, job.judge);
    if (!cause) {
      continue;
    }
    Harm harm{{*cause, Certainty::certain}, name};
    if (const auto older = package.change.is_dependency
                               ? newest_for_this_torch(asked_of_dependency(name, plan, job), job)
                               : std::nullopt) {
      harm.cure = VersionConflict{std::string(k_torch), name, up_to(*older)};
    }
    const auto* installed = job.judge.target().package(name);
    if (harm.cure || (installed != nullptr && !unmet_by_torch(*installed, job.judge))) {
      return harm;
    }
    plan.problems.emplace_back(*cause, Certainty::possible);
  }
  return std::nullopt;
}

}  // namespace whlfit
