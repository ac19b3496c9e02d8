#include "whlfit/solve/resolve_all.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/alternatives.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/followers.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/joint.hpp"
#include "whlfit/solve/resolver.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

bool links_to_torch(const Requirement& requirement, const Knowledge& rules) {
  const auto& package = rules.package(requirement.name);
  return package.needs_cuda || package.follows_torch;
}

/// torch's extensions go last. They are the large downloads, which a failure before them spares.
std::vector<size_t> order_of_work(const std::vector<Requirement>& wanted, const Knowledge& rules) {
  std::vector<size_t> order(wanted.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](size_t index) {
    return !links_to_torch(wanted[index], rules) &&
           rules.package(wanted[index].name).torch_for.empty();
  });
  return order;
}

bool needs_a_torch(const Requirement& requirement, const Resolution& resolution,
                   const Knowledge& rules) {
  return links_to_torch(requirement, rules) ||
         (resolution.chosen && resolution.chosen->candidate.facts.names_its_torch()) ||
         std::ranges::any_of(resolution.findings, &Problem::is<NoTorch>, &Finding::problem);
}

/// Where the wheels rule each other out, takes other versions. Returns the clash that is left.
std::optional<Problem> reconcile(std::vector<Resolution>& results, Resolver& resolver,
                                 const std::vector<Requirement>& wanted, const Judge& judge) {
  JointRequest request;
  std::vector<size_t> places;
  for (size_t index = 0; index < results.size(); ++index) {
    if (results[index].chosen) {
      places.push_back(index);
      request.wanted.push_back(wanted[index]);
      request.alone.push_back(results[index]);
    }
  }
  if (places.size() < 2) {
    return std::nullopt;
  }
  auto joint = choose_together(resolver, std::move(request), judge);
  for (size_t index = 0; index < places.size(); ++index) {
    results[places[index]] = std::move(joint.results[index]);
  }
  return joint.clash;
}

/// Nothing where no torch has wheels for all.
std::optional<ResolveReport> resolve_with_some_torch(Resolver& resolver,
                                                     const std::vector<Requirement>& wanted,
                                                     const Specifier& torch_asked,
                                                     const Judge& judge) {
  const auto& rules = judge.rules();
  for (const auto& torch : suitable_torches(judge.target(), rules)) {
    if (!torch_asked.allows(torch.version)) {
      continue;
    }
    const Judge with_torch(with_described_torch(judge.target(), torch, Origin::suggestion, rules),
                           rules);
    std::vector<Resolution> results;
    const auto has_wheel = [&](const Requirement& requirement) {
      return results.emplace_back(resolve_one(resolver, requirement, with_torch))
          .chosen.has_value();
    };
    if (std::ranges::all_of(wanted, has_wheel) &&
        !reconcile(results, resolver, wanted, with_torch)) {
      return ResolveReport{.target = with_torch.target(), .results = std::move(results)};
    }
  }
  return std::nullopt;
}

Findings environment_findings(const ResolveReport& report, const std::vector<Requirement>& wanted,
                              const Judge& judge) {
  bool matters = judge.target().torch.origin() == Origin::requirements;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto& result = report.results[i];
    const bool by_content = result.chosen && (result.chosen->details.builds_on_torch ||
                                              result.chosen->details.uses_gpu);
    const bool replaces_torch = wanted[i].name == k_torch;
    matters = matters ||
              (!replaces_torch && (by_content || needs_a_torch(wanted[i], result, judge.rules())));
  }
  return findings_for(judge.assess(Wheels()).environment,
                      matters ? Purpose::choose : Purpose::mention, judge.target(), judge.rules());
}

/// The choice went by metadata. This adds what fails only once all of them are installed.
void judge_together(ResolveReport& report, const Knowledge& rules) {
  Wheels wheels;
  std::vector<Resolution*> results;
  for (auto& result : report.results) {
    if (result.chosen && result.chosen->candidate.facts.binaries) {
      wheels.push_back(&result.chosen->candidate.facts);
      results.push_back(&result);
    }
  }
  if (wheels.size() < 2) {
    return;
  }
  for (const auto* result : results) {
    for (const auto& lender : result->chosen->candidate.lenders) {
      if (std::ranges::find(wheels, lender.facts.name(), &WheelFacts::name) == wheels.end()) {
        wheels.push_back(&lender.facts);
      }
    }
  }
  const auto together = assess(wheels, report.target, rules).wheels;
  for (size_t i = 0; i < results.size(); ++i) {
    auto& findings = results[i]->findings;
    if (verdict_of(together[i].problems, Purpose::choose) == Verdict::incompatible) {
      std::erase_if(findings,
                    [](const Finding& finding) { return !finding.problem.is<ThirdParty>(); });
      append(findings, findings_for(together[i].problems, Purpose::choose, report.target, rules));
      put_in_order(findings);
    }
  }
}

}  // namespace

void withhold_unless_usable(Resolution& resolution) {
  if (verdict_of(resolution.findings) > Verdict::risky) {
    resolution.chosen.reset();
  }
}

ResolveReport resolve_all(Resolver& resolver, std::vector<Requirement>& wanted,
                          const Strings& to_be_built, const Specifier& torch_asked,
                          const Judge& judge, Resolver::Options options) {
  const auto& rules = judge.rules();
  ResolveReport report{judge.target()};
  if (!report.target.python) {
    report.findings = weigh_all({{NoPython{}, Certainty::open}}, Purpose::choose);
    return report;
  }
  if (const RequirementsClash clash{std::string(k_torch), torch_pins_in(wanted, rules)};
      !report.target.torch && !clash.sum().can_be_met()) {
    report.findings = weigh_all({{clash, Certainty::certain}}, Purpose::choose);
    return report;
  }
  resolver.expect(wanted);
  bool lacks_torch = false;
  bool one_fails = false;
  report.results.resize(wanted.size());
  for (const size_t index : order_of_work(wanted, rules)) {
    const auto& requirement = wanted[index];
    const auto& result = report.results[index] = resolve_one(resolver, requirement, judge, options);
    lacks_torch =
        lacks_torch || (!report.target.torch && needs_a_torch(requirement, result, rules));
    one_fails = one_fails || verdict_of(result.findings) > Verdict::unknown;
    options.downloads_favourite = options.downloads_favourite && result.chosen;
  }

  // Where a requirement fails with no torch to fail against, no choice of torch would help.
  Problems problems;
  if (auto with_torch = lacks_torch && !one_fails
                            ? resolve_with_some_torch(resolver, wanted, torch_asked, judge)
                            : std::nullopt) {
    report = std::move(*with_torch);
  } else if (lacks_torch) {
    for (auto& result : report.results) {
      result.chosen.reset();
    }
    if (!one_fails) {
      problems.emplace_back(NoSuitableTorch{}, Certainty::open);
    }
  }

  const auto clash =
      lacks_torch ? std::nullopt : reconcile(report.results, resolver, wanted, judge);
  if (report.target.torch.origin() == Origin::suggestion) {
    add_followers(report, wanted, to_be_built, resolver, Judge(report.target, rules));
  } else {
    add_followers(report, wanted, to_be_built, resolver, judge);
  }
  judge_together(report, rules);
  // An install hears of it from its installer, with what is held.
  if (clash && verdict_of(report) <= Verdict::risky && !judge.target().is_judged_again) {
    problems.push_back(*clash);
  }
  report.findings = environment_findings(report, wanted, judge);
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto& result = report.results[i];
    add_alternatives(result, resolver, wanted[i], judge);
    withhold_unless_usable(result);
    // A source that is down does not spoil a wheel that another one has.
    for (const auto& outage : result.outages) {
      problems.emplace_back(SourceUnavailable{outage},
                            outage.has_newest ? Certainty::remark : Certainty::possible);
    }
  }
  append(report.findings, findings_for(problems, Purpose::choose, report.target, rules));
  put_in_order(report.findings);
  return report;
}

}  // namespace whlfit
