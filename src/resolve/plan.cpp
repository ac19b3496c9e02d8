#include "whlfit/resolve/plan.hpp"

#include "whlfit/check/advice.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/gather/target/described.hpp"
#include "whlfit/resolve/torch_choice.hpp"
#include "whlfit/resolve/ways_out.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

std::vector<Resolution> resolve_each(Resolver& resolver, const std::vector<Requirement>& wanted,
                                     const Environment& target, bool stop_at_failure) {
  std::vector<Resolution> results;
  for (const auto& requirement : wanted) {
    try {
      results.push_back(resolver.resolve(requirement, target));
    } catch (const Error& error) {
      results.push_back(
          {requirement.name.empty() ? requirement.url : requirement.str(), {finding_for(error)}});
    }
    if (stop_at_failure && !results.back().chosen) {
      break;
    }
  }
  return results;
}

bool needs_a_torch(const Requirement& requirement, const Resolution& resolution) {
  const auto& rules = Catalogue::get().package(requirement.name);
  return rules.needs_cuda || rules.follows_torch ||
         (resolution.chosen && names_its_torch(resolution.chosen->candidate)) ||
         std::ranges::any_of(resolution.findings, [](const Finding& finding) {
           return finding.undecided && finding.code == Code::package_missing;
         });
}

bool choose_torch(Resolver& resolver, const std::vector<Requirement>& wanted,
                  const Specifier& asked, ResolveReport& report) {
  for (const auto& torch : suitable_torches(report.target)) {
    if (!asked.allows(torch.version)) {
      continue;
    }
    auto target = with_described_torch(report.target, torch);
    auto results = resolve_each(resolver, wanted, target, true);
    if (!results.back().chosen) {
      continue;
    }
    target.origins["torch"] = "suggested";
    report = {target,
              {{Code::package_missing,
                Severity::note,
                fmt::format("there is no torch here; the newest that suits this machine and has "
                            "these wheels is {}",
                            torch.str()),
                {},
                {{"Install it first.", torch_install_command(target, torch)}}}},
              std::move(results),
              true};
    return true;
  }
  return false;
}

}  // namespace

std::vector<Requirement> wanted_requirements(const RequirementsFile& requirements,
                                             const Environment& target) {
  std::vector<Requirement> wanted;
  for (const auto& line : requirements.lines) {
    auto requirement = line.requirement;
    if (!requirement.applies(target.markers())) {
      continue;
    }
    if (requirement.url.empty()) {
      requirement.specifier = asked_of(requirement.name, requirements, target);
    }
    const auto same = [&](const Requirement& other) {
      return other.name == requirement.name && other.url == requirement.url;
    };
    if (std::ranges::none_of(wanted, same)) {
      wanted.push_back(std::move(requirement));
    }
  }
  if (wanted.size() > 1) {
    std::erase_if(wanted,
                  [](const Requirement& requirement) { return requirement.name == "torch"; });
  }
  return wanted;
}

ResolveReport resolve_all(Resolver& resolver, const RequirementsFile& requirements,
                          const Environment& target) {
  ResolveReport report{target};
  if (!target.python) {
    report.findings.push_back(no_python_finding());
    return report;
  }
  const auto wanted = wanted_requirements(requirements, target);
  report.results = resolve_each(resolver, wanted, target, false);
  bool lacks_torch = false;
  for (size_t i = 0; i < wanted.size() && !target.torch; ++i) {
    lacks_torch = lacks_torch || needs_a_torch(wanted[i], report.results[i]);
  }
  const bool hopeless = std::ranges::any_of(report.results, [](const Resolution& result) {
    return verdict_of(result.findings) > Verdict::unknown;
  });

  if (lacks_torch && (hopeless || !choose_torch(resolver, wanted,
                                                asked_of("torch", requirements, target), report))) {
    if (!hopeless) {
      report.findings.push_back(undecided(
          Code::package_missing,
          "there is no torch here, and no known one was found to have wheels for all of these", {},
          {{"Install torch first, or describe one with --torch."}}));
    }
    for (auto& result : report.results) {
      result.chosen.reset();
    }
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    add_ways_out(report.results[i], resolver, wanted[i], report.target);
    // A source that is down does not spoil a wheel that another one has.
    for (const auto& outage : report.results[i].outages) {
      report.findings.push_back(
          {outage.code, Severity::warning, outage.message, outage.evidence, outage.fixes});
    }
  }
  // The wheel asked for is still the right one, so this does not withhold it.
  for (auto finding : judge_torch_on_gpus(report.target)) {
    finding.severity = Severity::warning;
    report.findings.push_back(std::move(finding));
  }
  put_in_order(report.findings);
  return report;
}

}  // namespace whlfit
