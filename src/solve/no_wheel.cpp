#include "whlfit/solve/no_wheel.hpp"

#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/shortlist.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace whlfit {

namespace {

/// What stands in the way of the package whatever is listed, and whether or not the sources answer.
std::optional<Problem> obstacle_to_any_wheel(const Requirement& requirement,
                                             const Shortlist& shortlist, const Judge& judge) {
  const auto version = shortlist.newest ? shortlist.newest : requirement.specifier.pinned();
  for (const auto& problem :
       judge.assess_name(WheelFacts::of_package(requirement.name, version)).problems) {
    const auto* refused = problem.as<GpuRefused>();
    const bool version_is_known = version || requirement.specifier.is_open_ended();
    if (problem.is<NeedsCudaTorch>() || (problem.is<ForOtherGpuMaker>() && problem.is_failure()) ||
        (refused != nullptr && refused->too_old && version_is_known)) {
      return problem;
    }
  }
  return std::nullopt;
}

NoWheel::Reason reason_for(const Requirement& requirement, const Shortlist& shortlist,
                           const Listing& files) {
  if (!shortlist.newest && std::ranges::any_of(files, [&](const ListedFile& file) {
        return file.gives_way_for(requirement.specifier);
      })) {
    return NoWheel::Reason::sources_come_first;
  }
  if (shortlist.listed == 0) {
    return NoWheel::Reason::none_listed;
  }
  return shortlist.newest ? NoWheel::Reason::none_fits : NoWheel::Reason::no_such_version;
}

}  // namespace

Findings explain_no_wheel(const Requirement& requirement, const Shortlist& shortlist,
                          const ProjectListing& listing, const std::vector<Rejection>& rejected,
                          const Judge& judge) {
  Findings findings;
  const auto add = [&](const Problem& problem, Purpose purpose) -> Finding& {
    return findings.emplace_back(
        findings_for({problem}, purpose, judge.target(), judge.rules()).at(0));
  };
  const auto add_nearest_miss = [&](Purpose purpose) {
    auto& finding = add(rejected[0].reason, purpose);
    finding.place = Finding::Place::nearest_miss;
    finding.url = rejected[0].url;
  };

  // Another file would only get round the hash.
  if (const auto wrong = std::ranges::find_if(rejected,
                                              [](const Rejection& one) {
                                                return !one.opened &&
                                                       one.reason.code() == Code::wheel_corrupt;
                                              });
      wrong != rejected.end()) {
    add(wrong->reason, Purpose::choose);
    return findings;
  }
  Problems outages;
  for (const auto& outage : listing.outages) {
    outages.emplace_back(SourceUnavailable{outage}, Certainty::open);
  }
  if (const auto dead = std::ranges::find_if(rejected, &Problem::is<DeadLink>, &Rejection::reason);
      dead != rejected.end()) {
    outages.push_back(dead->reason.with(Certainty::open));
  }

  const auto obstacle = obstacle_to_any_wheel(requirement, shortlist, judge);
  if (obstacle || outages.empty()) {
    NoWheel cause{
        obstacle ? NoWheel::Reason::none_fits : reason_for(requirement, shortlist, listing.files),
        requirement, shortlist.listed, listing.sources, listing.ends_at_first};
    if (shortlist.leaves_out_older_majors) {
      cause.only_major = (*shortlist.newest)[0];
    }
    if (cause.reason == NoWheel::Reason::none_listed) {
      cause.meant = judge.rules().package_meant_by(requirement.name);
    }
    add({cause, Certainty::certain}, Purpose::choose);
  }
  if (obstacle) {
    add(*obstacle, Purpose::choose);
  } else if (outages.empty() && !rejected.empty()) {
    add_nearest_miss(Purpose::name_obstacle);
  }
  if (const auto& impostor = judge.rules().package(requirement.name).impostor) {
    add({Namesake{requirement.name, impostor->what}, Certainty::possible}, Purpose::choose);
  }
  for (const auto& outage : outages) {
    add(outage, Purpose::choose);
  }
  if (!obstacle && !outages.empty() && !rejected.empty()) {
    add_nearest_miss(Purpose::mention);
  }
  return findings;
}

}  // namespace whlfit
