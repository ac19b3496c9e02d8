#include "whlfit/solve/resolver.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/no_wheel.hpp"
#include "whlfit/solve/ranking.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/standing.hpp"
#include "whlfit/solve/supply.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_opened = 40;
constexpr size_t k_most_dead_links = 5;
/// How many more to open in the hope of a wheel without a warning.
constexpr size_t k_patience = 6;
constexpr size_t k_prefetched = 8;
constexpr size_t k_second_looks = 3;

/// Whether its server failed halfway. Asking again is the cure for that, and not an older version.
bool was_cut_off(const Problems& problems) {
  return std::ranges::any_of(problems, [](const Problem& problem) {
    return problem.is<NotRead>() && problem.as<NotRead>()->is_cut_off();
  });
}

/// The failed request, if any, for which a better wheel is being passed over.
std::vector<Outage> outages_in(const WheelFacts& facts) {
  const auto why = facts.binaries.why_unknown().value_or(Unknown());
  if (why.gap != Gap::fetch_failed) {
    return {};
  }
  return {{facts.location, why.detail, why.hint}};
}

/// Whether it would be taken only because a server failed to deliver a newer one. Listings do have
/// dead links, so those count only where the installed version would be given up.
bool is_step_back(const Candidate& next, const Candidate* best_so_far, size_t dead_links,
                  const Environment& target) {
  const auto version = next.file().version.without_local();
  const auto installed = target.version_of(next.file().name);
  return (best_so_far != nullptr && !outages_in(best_so_far->facts).empty() &&
          version < best_so_far->file().version.without_local()) ||
         (dead_links > 0 && installed && version < installed->without_local());
}

/// What the rules know of a build's glibc and GPU code was measured, and needs no second look.
bool rests_on_name(const Problem& reason) {
  return reason.certainty() == Certainty::claimed && reason.code() != Code::glibc_too_old &&
         reason.code() != Code::gpu_arch;
}

/// The first few whose names leave their torch to the metadata.
std::vector<const Candidate*> next_to_need_metadata(std::span<const Contender> contenders) {
  std::vector<const Candidate*> candidates;
  for (const auto& contender : contenders.first(std::min(contenders.size(), k_prefetched))) {
    if (!contender.candidate.facts.names_its_torch()) {
      candidates.push_back(&contender.candidate);
    }
  }
  return candidates;
}

/// Nothing where the wheel has no error of its own.
std::optional<Rejection> rejection_of(const Candidate& candidate,
                                      const WheelAssessment& assessment) {
  const auto findings = weigh_all(own_problems(assessment.problems), Purpose::choose);
  if (findings.empty() || findings[0].weight.severity != Severity::error) {
    return std::nullopt;
  }
  const auto& reason = findings[0].problem;
  const bool opened =
      assessment.details.basis == Basis::binary || reason.is<DeadLink>() || reason.is<Breakdown>();
  return Rejection{.url = candidate.listed.url,
                   .reason = reason,
                   .version = candidate.file().version.without_local(),
                   .opened = opened};
}

}  // namespace

Problems about_publication(const Candidate& candidate) {
  Problems problems;
  if (!candidate.publication.is_official()) {
    problems.emplace_back(ThirdParty{candidate.publication, candidate.file().name},
                          Certainty::remark);
  }
  if (const auto& reason = candidate.listed.yanked) {
    problems.emplace_back(Yanked{*reason}, Certainty::possible);
  }
  return problems;
}

std::optional<Resolver::Opened> Resolver::choose(const std::vector<Contender>& contenders,
                                                 const Strings& extras, const Judge& judge,
                                                 Resolution& resolution) {
  std::optional<Opened> fallback;
  size_t opened = 0;
  size_t limit = k_most_opened;
  size_t dead_links = 0;
  for (size_t index = 0;
       index < contenders.size() && opened < limit && dead_links < k_most_dead_links; ++index) {
    if (m_will_install &&
        is_step_back(contenders[index].candidate, fallback ? &fallback->candidate : nullptr,
                     dead_links, judge.target())) {
      break;
    }
    if (index % k_prefetched == 1) {
      m_supply.prefetch_metadata(next_to_need_metadata(std::span(contenders).subspan(index)));
    }
    auto wheel = open(contenders[index].candidate, judge, extras);
    if (wheel.search == Opened::Search::ends ||
        (wheel.search == Opened::Search::ends_if_best && !fallback)) {
      return wheel;
    }
    const auto& [problems, details, wanted] = wheel.assessment;
    if (details.basis == Basis::binary || (fallback && details.basis == Basis::metadata)) {
      ++opened;
    }
    if (auto rejection = rejection_of(wheel.candidate, wheel.assessment)) {
      dead_links += rejection->reason.is<DeadLink>() ? 1 : 0;
      resolution.rejected.push_back(std::move(*rejection));
      continue;
    }
    const auto standing = standing_of(problems);
    const bool sure =
        standing == Verdict::fits &&
        (details.basis == Basis::binary || !leaves_room_for_doubt(wheel.candidate.facts, judge));
    // Without a torch every wheel is as unknown as the first.
    if (sure || (standing == Verdict::unknown && !judge.target().torch) ||
        (!fallback && was_cut_off(problems))) {
      if (fallback) {
        append(resolution.outages, outages_in(fallback->candidate.facts));
      }
      return wheel;
    }
    if (!fallback) {
      limit = std::min(limit, opened + k_patience);
    }
    if (!fallback || standing < standing_of(fallback->assessment.problems)) {
      fallback = std::move(wheel);
    }
  }
  return fallback;
}

std::optional<Resolver::Opened> Resolver::look_again(const Listing& listing, const Strings& extras,
                                                     const Judge& judge, ShortlistOptions options,
                                                     std::vector<Rejection>& rejected) {
  size_t looks = 0;
  for (auto& rejection : rejected) {
    if (!rests_on_name(rejection.reason) || ++looks > k_second_looks) {
      continue;
    }
    const auto listed = std::ranges::find(listing, rejection.url, &ListedFile::url);
    auto candidate = make_candidate(*listed, WheelName::parse(tidy_file_name(listed->url)).value(),
                                    judge.rules());
    if (!objections_to(candidate, judge, options).empty() ||
        hash_not_allowed(candidate.file(), candidate.listed.sha256, judge.target())) {
      continue;
    }
    auto wheel = open(std::move(candidate), judge, extras);
    // The name stands unless all that the wheel needs was read, and shows it to be wrong.
    const auto& [problems, details, wanted] = wheel.assessment;
    const bool name_stands = std::ranges::any_of(
        problems, [](const Problem& problem) { return problem.has(Circumstance::only_name_says); });
    if (details.basis == Basis::binary && wanted.empty() && !name_stands &&
        standing_of(problems) <= Verdict::risky) {
      std::erase_if(rejected, [&](const Rejection& other) { return other.url == listed->url; });
      return wheel;
    }
  }
  return std::nullopt;
}

void Resolver::conclude(Resolution& resolution, Opened opened, const Strings& extras,
                        const Judge& judge) {
  auto& candidate = opened.candidate;
  auto& assessment = opened.assessment;
  const bool usable =
      verdict_of(own_problems(assessment.problems), Purpose::choose) <= Verdict::risky;
  if (usable) {
    append(assessment.problems, about_publication(candidate));
    auto url = m_supply.mirrored(candidate.listed.url);
    resolution.chosen = {std::move(candidate), std::move(url), std::move(assessment.details)};
    resolution.chosen->extras = extras;
  }
  resolution.findings =
      findings_for(assessment.problems, Purpose::choose, judge.target(), judge.rules());
}

Resolution Resolver::resolve(const Requirement& requirement, const Judge& judge,
                             const Options& options) {
  auto resolution = resolve_as_listed(requirement, judge, options);
  if (!requirement.url.empty()) {
    return resolution;
  }
  const auto rests_on_listing = [](const Finding& finding) {
    const auto& problem = finding.problem;
    return problem.is<NoWheel>() || problem.is<DeadLink>() || problem.code() == Code::wheel_corrupt;
  };
  const bool is_refreshed = std::ranges::any_of(resolution.findings, rests_on_listing) &&
                            m_supply.refresh(requirement.name);
  const bool is_wanting = resolution.chosen ? verdict_of(resolution.findings) != Verdict::fits
                                            : static_cast<bool>(judge.target().torch);
  if ((is_wanting && m_supply.widen(requirement.name)) || is_refreshed) {
    return resolve_as_listed(requirement, judge, options);
  }
  return resolution;
}

Resolution Resolver::resolve_as_listed(const Requirement& requirement, const Judge& judge,
                                       Options options) {
  Resolution resolution{requirement.name.empty() ? shown_url(requirement.url) : requirement.str()};
  m_options = options;
  if (!requirement.url.empty()) {
    conclude(resolution,
             open(named_by_user(requirement, m_supply, judge.rules()), judge, requirement.extras),
             requirement.extras, judge);
    // Whoever names a file of their own needs no warning about its publisher.
    std::erase_if(resolution.findings, [](const Finding& finding) {
      const auto* note = finding.problem.as<ThirdParty>();
      return note != nullptr && note->publication.by == Publication::By::local_file;
    });
    return resolution;
  }

  options.shortlist.official_only = options.shortlist.official_only || m_official_only;
  options.shortlist.prefers_default_index = m_prefers_default_index;
  const auto& listing = m_supply.list(requirement.name, judge.target(), Scope::all);
  auto shortlist = make_shortlist(listing.files, requirement, judge, options.shortlist);
  auto& rejected = resolution.rejected = std::move(shortlist.rejected);
  auto best = choose(shortlist.contenders, requirement.extras, judge, resolution);
  if (!best && options.effort == Effort::second_look) {
    keep_nearest(rejected);
    best = look_again(listing.files, requirement.extras, judge, options.shortlist, rejected);
  }
  if (!best) {
    keep_nearest(rejected);
    resolution.findings = explain_no_wheel(requirement, shortlist, listing, rejected, judge);
    return resolution;
  }

  // Older versions that fail are of no interest once a newer one fits.
  std::erase_if(rejected, [version = best->candidate.file().version.without_local()](
                              const Rejection& rejection) { return rejection.version < version; });
  keep_nearest(rejected);
  append(resolution.outages, listing.outages);
  conclude(resolution, std::move(*best), requirement.extras, judge);
  return resolution;
}

}  // namespace whlfit
