#include "whlfit/app/upgrade.hpp"

#include "whlfit/app/move/carry.hpp"
#include "whlfit/app/move/planner.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/gather/project/tool_settings.hpp"
#include "whlfit/judge/checks/torch_health.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/joint.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// "2.8" stands for any 2.8, and "2.8.0+cu126" for that build.
Specifier asked_by(const std::string& to) {
  const auto version = Version::parse(to);
  const bool is_minor = version && version->release.size() < 3 && version->local.empty();
  const auto asked = Specifier::parse(version ? "==" + to + (is_minor ? ".*" : "") : to);
  if (!asked) {
    fail_usage(
        fmt::format("--to takes a version of torch such as 2.8 or 2.8.0+cu126, not '{}'", to));
  }
  return *asked;
}

bool is_same_build(const TorchBuild& one, const TorchBuild& other) {
  return one.version.base() == other.version.base() && one.channel() == other.channel();
}

/// Where the machine does not suit the newest release at all.
Problems held_by_machine(const std::vector<Torch>& torches, const Environment& target,
                         const Knowledge& rules) {
  const auto newest = describe_torch(rules.torch.releases.back().minor, target.platform(), rules);
  if (!torches.empty() && torches[0].version.minor() >= newest.version.minor()) {
    return {};
  }
  Problems problems{{TorchHeldBack{{{{newest.version.minor()}}}}, Certainty::remark}};
  for (const auto& problem :
       judge_torch_build(with_described_torch(target, newest, Origin::suggestion, rules), rules)) {
    problems.push_back(problem.with(Certainty::remark));
  }
  return problems;
}

/// What stands in the way of each release that was tried.
class Obstacles {
 public:
  void add(const Version& release, MovePlanner::Outcome outcome) {
    // With a source down, nobody can say that there is no wheel.
    const bool is_open = verdict_of(outcome.findings) == Verdict::unknown;
    // The first build's reason stands for the others.
    if (m_releases.try_emplace(release, Span{{}, outcome.blockers}).second) {
      reasons = outcome.findings;
    }
    m_releases[release].is_open |= is_open;
    m_own_builds.insert(outcome.own_builds.begin(), outcome.own_builds.end());
    if (is_open) {
      std::erase_if(outcome.findings,
                    [](const Finding& one) { return one.problem.certainty() != Certainty::open; });
      outages = std::move(outcome.findings);
    }
  }

  Problems above(const Version& reached, Certainty certainty) const {
    TorchHeldBack held{.own_builds = {m_own_builds.begin(), m_own_builds.end()}};
    for (const auto& [release, span] : m_releases | std::views::reverse) {
      if (release <= reached) {
        break;
      }
      if (held.spans.empty() || held.spans.back().packages != span.packages ||
          held.spans.back().is_open != span.is_open) {
        held.spans.push_back(span);
      }
      held.spans.back().torches.push_back(release);
    }
    return held.spans.empty() ? Problems() : Problems{{held, certainty}};
  }

  Findings reasons;  ///< At the oldest release.
  Findings outages;

 private:
  using Span = TorchHeldBack::Span;
  std::map<Version, Span> m_releases;
  std::set<std::string> m_own_builds;
};

}  // namespace

InstallReport upgrade(const std::string& to, MoveRequest request, Services& services) {
  const auto asked = asked_by(to);
  MovePlanner planner(target_to_change(request, services), packages_ignored_by_project(), services);
  planner.require_movable_torch();
  const auto& rules = services.rules();
  const auto& target = planner.target();
  const auto& own = *target.torch;
  auto torches = planner.torches(asked);
  Problems remarks;
  if (!planner.constraint().empty()) {
    remarks.emplace_back(TorchConstrained{planner.constraint()}, Certainty::remark);
  } else if (to.empty()) {
    remarks = held_by_machine(torches, target, rules);
  }
  std::erase_if(torches, [&](const Torch& torch) {
    return to.empty() && torch.version.base() <= own.version.base();
  });
  if (!to.empty() && allows_build(asked, own)) {
    const auto at = std::ranges::find_if(
        torches, [&](const Torch& torch) { return torch.version.base() <= own.version.base(); });
    torches.insert(at, own);
  }

  InstallReport report{{target}};
  Obstacles obstacles;
  for (const auto& torch : torches) {
    const auto other = is_same_build(torch, own) ? std::nullopt : std::optional(torch);
    if (const auto problems =
            other ? judge_torch_build(
                        with_described_torch(target, torch, Origin::suggestion, rules), rules)
                  : Problems();
        has_failure(problems)) {
      obstacles.reasons = weigh_all(problems, Purpose::choose);
      continue;
    }
    const auto failing = planner.failing_with(other);
    auto outcome = planner.plan(other, failing, {}, torch.version.base() >= own.version.base());
    if (outcome.move && outcome.move->wanted.empty()) {
      add_findings(report, {{NothingToChange{}, Certainty::remark}}, rules);
      return report;
    }
    if (outcome.move) {
      append(remarks, obstacles.above(torch.version.base(), Certainty::remark));
      return carry_out_move(std::move(*outcome.move), remarks, std::move(request), services);
    }
    obstacles.add(torch.version.base(), std::move(outcome));
  }
  // Staying is an answer, unless another torch was asked for or a source could not be asked.
  const bool is_refusal = !to.empty() && obstacles.outages.empty();
  append(remarks, obstacles.above({}, is_refusal ? Certainty::certain : Certainty::remark));
  if (to.empty() && obstacles.outages.empty()) {
    remarks.emplace_back(NothingToChange{}, Certainty::remark);
  } else if (torches.empty()) {
    remarks.emplace_back(
        NoWheel{NoWheel::Reason::none_fits, {.name = std::string(k_torch), .specifier = asked}},
        Certainty::certain);
  }
  report.findings = is_refusal ? obstacles.reasons : obstacles.outages;
  append(report.findings, weigh_all(remarks, Purpose::choose));
  put_in_order(report.findings);
  return report;
}

}  // namespace whlfit
