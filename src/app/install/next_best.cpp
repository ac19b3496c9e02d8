#include "whlfit/app/install/next_best.hpp"

#include "whlfit/app/install/fetch.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/specifier.hpp"

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <variant>

namespace whlfit {
namespace {

constexpr int k_most_versions = 30;
/// Each of these takes a download and a run of the installer.
constexpr int k_most_plans = 5;

/// Returns whether one of the suspects has an older version that fits.
bool take_next_best(ResolveJob& job, const Obstacle& obstacle) {
  for (const size_t index : obstacle.suspects) {
    auto& result = job.report.results[index];
    const auto& passed_over = result.chosen.value().candidate;
    const auto version = passed_over.file().version.without_local();
    auto wanted = job.wanted[index];
    if (!wanted.url.empty()) {
      continue;
    }
    wanted.specifier.add(Specifier::parse("!=" + version.str()).value());
    wanted.specifier.add(obstacle.limit.value_or(Specifier()));
    auto next = job.resolver.resolve(wanted, job.judge, {});
    if (!next.chosen || verdict_of(next.findings) > Verdict::risky) {
      continue;
    }
    next.requirement = result.requirement;
    next.rejected = result.rejected;
    next.rejected.push_back({.url = passed_over.listed.url,
                             .reason = obstacle.problem,
                             .version = version,
                             .opened = true});
    result = std::move(next);
    job.wanted[index] = std::move(wanted);
    return true;
  }
  return false;
}

ResolveReport refused(ResolveReport report, const Obstacle& obstacle) {
  auto findings = weigh_all({obstacle.problem}, Purpose::choose);
  if (obstacle.suspects.empty()) {
    append(report.findings, findings);
    return report;
  }
  auto& result = report.results[obstacle.suspects[0]];
  // To the resolver the same pin was only a note.
  std::erase_if(result.findings, [&](const Finding& note) {
    const auto* pin = obstacle.problem.as<PinBroken>();
    return pin != nullptr && note.problem.is<PinBroken>() && *note.problem.as<PinBroken>() == *pin;
  });
  append(result.findings, findings);
  put_in_order(result.findings);
  result.chosen.reset();
  return report;
}

}  // namespace

std::optional<Plan> plan_best_wheels(const InstallWork& work,
                                     const std::function<void(const Candidate&)>& approve,
                                     std::optional<DeferredInterrupts>& deferred) {
  auto& job = work.job;
  std::optional<ResolveReport> first_refusal;
  for (int versions = 0, plans = 0; versions < k_most_versions && plans < k_most_plans;
       ++versions) {
    auto obstacle = plain_obstacle(work);
    if (!obstacle) {
      // Staging reads every byte anyway.
      fetch_all(job, {},
                job.services.settings.strict ? WheelReader::Depth::full : WheelReader::Depth::ends,
                approve);
      if (!job.passes_so_far()) {
        return std::nullopt;
      }
      // The download may have been the first sight of a wheel's metadata.
      obstacle = plain_obstacle(work);
    }
    if (!obstacle) {
      ++plans;
      deferred.emplace();
      auto answer = plan_for_chosen(work);
      if (auto* plan = std::get_if<Plan>(&answer)) {
        return std::move(*plan);
      }
      work.installer.drop_plan();
      stop_if_interrupted();
      deferred.reset();
      obstacle = std::get<Obstacle>(answer);
    }
    if (!first_refusal) {
      first_refusal = refused(job.report, *obstacle);
    }
    if (!take_next_best(job, *obstacle)) {
      break;
    }
  }
  job.report = first_refusal.value();
  return std::nullopt;
}

void look_among_allowed(ResolveJob& job) {
  for (size_t index = 0; index < job.report.results.size(); ++index) {
    auto& result = job.report.results[index];
    auto wanted = job.wanted[index];
    if (!wanted.url.empty() || (result.chosen && verdict_of(result.findings) == Verdict::fits)) {
      continue;
    }
    auto holds = first_holds(job);
    append(holds, job.judge.pins().on(wanted.name));
    std::erase_if(holds, [&](const VersionConflict& hold) {
      return hold.package != wanted.name || hold.allowed.empty();
    });
    for (const auto& hold : holds) {
      wanted.specifier.add(hold.allowed);
    }
    auto next = holds.empty() ? Resolution() : job.resolver.resolve(wanted, job.judge, {});
    if (next.chosen &&
        verdict_of(next.findings) <= (result.chosen ? Verdict::fits : Verdict::risky)) {
      next.requirement = result.requirement;
      result = std::move(next);
      job.wanted[index] = std::move(wanted);
    }
  }
}

}  // namespace whlfit
