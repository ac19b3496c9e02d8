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
#include <optional>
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
  const auto newest = describe_torch(rules.torch.releases.back().minor, *target.arch, rules);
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

/// Returns whether it is the first build of its release, whose reason stands for the others.
bool note_blockers(TorchHeldBack& held, const Version& release, const Strings& packages) {
  if (!held.spans.empty() && held.spans.back().torches.back() == release) {
    return false;
  }
  if (held.spans.empty() || held.spans.back().packages != packages) {
    held.spans.push_back({{}, packages});
  }
  held.spans.back().torches.push_back(release);
  return true;
}

/// Another build of the release that is reached may have been held back.
Problems held_above(TorchHeldBack held, const Version& reached, Certainty certainty) {
  for (auto& span : held.spans) {
    std::erase(span.torches, reached);
  }
  std::erase_if(held.spans, [](const TorchHeldBack::Span& span) { return span.torches.empty(); });
  return held.spans.empty() ? Problems() : Problems{{held, certainty}};
}

}  // namespace

InstallReport upgrade(const std::string& to, MoveRequest request, Services& services) {
  const auto asked = asked_by(to);
  MovePlanner planner(target_to_change(request, services), packages_ignored_by_project(), services);
  planner.require_movable_torch();
  const auto& rules = services.rules();
  const auto& target = planner.target();
  const auto& own = *target.torch;
  auto torches = planner.torches(asked);
  auto remarks = to.empty() ? held_by_machine(torches, target, rules) : Problems();
  std::erase_if(torches, [&](const Torch& torch) {
    return to.empty() && torch.version.base() <= own.version.base();
  });
  if (!to.empty() && allows_build(asked, own)) {
    const auto at = std::ranges::find_if(
        torches, [&](const Torch& torch) { return torch.version.base() <= own.version.base(); });
    torches.insert(at, own);
  }

  InstallReport report{{target}};
  TorchHeldBack held;
  Findings outages;
  Findings reasons;
  for (const auto& torch : torches) {
    const auto other = is_same_build(torch, own) ? std::nullopt : std::optional(torch);
    if (const auto problems =
            other ? judge_torch_build(
                        with_described_torch(target, torch, Origin::suggestion, rules), rules)
                  : Problems();
        has_failure(problems)) {
      reasons = weigh_all(problems, Purpose::choose);
      continue;
    }
    const auto failing = planner.failing_with(other);
    auto outcome = planner.plan(other, failing, {}, torch.version.base() >= own.version.base());
    if (outcome.move && outcome.move->wanted.empty()) {
      add_findings(report, {{NothingToChange{}, Certainty::remark}}, rules);
      return report;
    }
    if (outcome.move) {
      append(remarks, held_above(held, torch.version.base(), Certainty::remark));
      std::ranges::transform(outages, std::back_inserter(remarks), [](const Finding& outage) {
        return outage.problem.with(Certainty::remark);
      });
      return carry_out_move(std::move(*outcome.move), remarks, std::move(request), services);
    }
    // With a source down, nobody can say that there is no wheel.
    if (verdict_of(outcome.findings) == Verdict::unknown) {
      outages = std::move(outcome.findings);
    } else if (note_blockers(held, torch.version.base(), outcome.blockers)) {
      reasons = std::move(outcome.findings);
    }
  }
  // Staying is an answer, unless another torch was asked for or a source could not be asked.
  const bool is_refusal = !to.empty() && outages.empty();
  append(remarks, held_above(held, {}, is_refusal ? Certainty::certain : Certainty::remark));
  if (to.empty()) {
    remarks.emplace_back(NothingToChange{}, Certainty::remark);
  } else if (torches.empty()) {
    remarks.emplace_back(
        NoWheel{NoWheel::Reason::none_fits, {.name = std::string(k_torch), .specifier = asked}},
        Certainty::certain);
  }
  report.findings = is_refusal ? reasons : outages;
  append(report.findings, weigh_all(remarks, Purpose::choose));
  put_in_order(report.findings);
  return report;
}

}  // namespace whlfit
