// The part of the resolver that opens one candidate, as far as it deserves.

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/package_gpus.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/checks/right_project.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/lenders.hpp"
#include "whlfit/solve/pip_choice.hpp"
#include "whlfit/solve/resolver.hpp"
#include "whlfit/solve/standing.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace whlfit {

namespace {

/// Takes out the doubts that come only from the size of the file.
void leave_to_download(Problems& problems) {
  bool is_too_large = false;
  for (auto& problem : problems) {
    if (const auto* unread = problem.as<NotRead>();
        unread != nullptr && unread->why.gap == Gap::too_large) {
      auto cause = *unread;
      is_too_large = cause.is_left_to_download = true;
      problem = {cause, Certainty::open};
    }
  }
  std::erase_if(problems, [&](const Problem& problem) {
    return is_too_large && problem.certainty() == Certainty::open &&
           (problem.is<SymbolsNotOnRecord>() || problem.is<LibraryNotOnRecord>() ||
            rests_on_sample(problem));
  });
}

/// Its name is no ground to recommend a wheel that the user is not allowed to fetch.
void count_refusal_as_outage(Problems& problems) {
  for (auto& problem : problems) {
    if (const auto* unread = problem.as<NotRead>(); unread != nullptr && unread->why.is_refused) {
      problem = {Breakdown{Code::source_unavailable, unread->why.detail, unread->why.hint},
                 Certainty::open};
    }
  }
}

/// The judge knows only what a wheel requires with no extra.
Problems torch_pins_of(const Strings& extras, const WheelFacts& facts, const Environment& target) {
  if (extras.empty() || !target.torch || target.torch->described ||
      !judge_torch_pin(facts, target).empty()) {
    return {};
  }
  for (const auto& need : requirements_with(extras, facts.requires_dist(), target)) {
    if (need.name == k_torch && !is_met(need, target)) {
      return {{PinReplacesTorch{need.specifier, target.torch->version}, Certainty::possible}};
    }
  }
  return {};
}

}  // namespace

bool Resolver::is_favourite(const Candidate& candidate, const Judge& judge,
                            const Strings& extras) const {
  const auto& facts = candidate.facts;
  if (!m_options.downloads_favourite || facts.name() == k_torch || candidate.needs_consent() ||
      !(facts.metadata || facts.names_its_torch()) || leaves_room_for_doubt(facts, judge)) {
    return false;
  }
  return verdict_of(judge.assess(facts).problems, Purpose::choose) == Verdict::fits &&
         torch_pins_of(extras, facts, judge.target()).empty();
}

Resolution Resolver::resolve_beside(const Candidate& user, const Requirement& requirement,
                                    const Judge& judge) const {
  if (has(m_users, requirement.name)) {
    return {};
  }
  auto inner = *this;
  inner.m_users.push_back(user.file().name);
  return inner.resolve(requirement, judge, {});
}

Problems Resolver::placeholders_in_the_way(const Candidate& candidate, const Strings& extras,
                                           const Judge& judge) const {
  using Real = NeedsRealPackage::Real;
  const auto& target = judge.target();
  Problems problems;
  for (const auto& need : needs_from_elsewhere(candidate.facts, extras, target, judge.rules())) {
    if (!judge.rules().package(need.name).has_placeholder() ||
        target.asked_for.contains(need.name)) {
      continue;
    }
    const auto real = resolve_beside(candidate, within_asked_versions(need, target), judge);
    const auto verdict = verdict_of(real.findings);
    if (!real.chosen) {
      problems.emplace_back(NeedsRealPackage{candidate.file().name, need.str(), Real::not_found},
                            verdict == Verdict::unknown ? Certainty::open : Certainty::certain);
    } else if (m_gives_one_url_each) {
      const auto taken = what_pip_would_take(
          m_supply.list(need.name, target, Scope::installer).files, need, judge);
      if (!taken || taken->url != real.chosen->candidate.listed.url) {
        problems.emplace_back(NeedsRealPackage{candidate.file().name, need.str(), Real::found},
                              Certainty::open);
      }
    }
  }
  return problems;
}

Resolver::Opened Resolver::open(Candidate candidate, const Judge& judge, const Strings& extras) {
  if (const auto excluded = m_excluded.find(candidate.listed.url); excluded != m_excluded.end()) {
    return {std::move(candidate),
            {.problems = {excluded->second}, .details = {.basis = Basis::binary}}};
  }
  const auto published_hash = candidate.listed.sha256;
  bool is_watched = false;
  WheelAssessment assessment;
  try {
    const auto download_if_favourite = [&] {
      if (is_favourite(candidate, judge, extras)) {
        m_options.downloads_favourite = false;
        m_supply.download(candidate);
        is_watched = !candidate.copy.empty();
      }
    };
    download_if_favourite();
    // Metadata is cheap, and often enough to turn a wheel down.
    m_supply.read_metadata(candidate);
    download_if_favourite();
    assessment = judge.assess(candidate.facts);
    append(assessment.problems, torch_pins_of(extras, candidate.facts, judge.target()));
    if (const auto objection =
            m_options.objection ? m_options.objection(candidate) : std::nullopt) {
      assessment.problems.push_back(*objection);
    }
    const bool settled =
        std::ranges::any_of(own_problems(assessment.problems), [](const Problem& problem) {
          return problem.certainty() != Certainty::claimed &&
                 weigh(problem, Purpose::choose).severity == Severity::error;
        });
    if (candidate.facts.metadata && !settled) {
      if (is_watched) {
        m_options.watcher.on_download(candidate, extras);
      }
      const auto choose_lender = [&](const Requirement& lender) -> std::optional<Candidate> {
        auto chosen = resolve_beside(candidate, lender, judge).chosen;
        return chosen ? std::optional(std::move(chosen->candidate)) : std::nullopt;
      };
      assessment =
          assess_with_lenders(candidate, extras, {m_supply, m_named, choose_lender}, judge);
    }
    if (first_error(own_problems(assessment.problems), Purpose::choose) == nullptr) {
      append(assessment.problems, placeholders_in_the_way(candidate, extras, judge));
    }
    count_refusal_as_outage(assessment.problems);
    if (m_supply.will_download) {
      leave_to_download(assessment.problems);
    }
  } catch (const Error& error) {
    if (is_watched) {
      m_options.watcher.on_doubt();
    }
    // The hash of a download is not one that its index gave.
    candidate.listed.sha256 = published_hash;
    return after_error(error, std::move(candidate), judge, extras);
  }
  if (is_watched && standing_of(assessment.problems) != Verdict::fits) {
    m_options.watcher.on_doubt();
  }
  return {std::move(candidate), std::move(assessment)};
}

Resolver::Opened Resolver::after_error(const Error& error, Candidate candidate, const Judge& judge,
                                       const Strings& extras) {
  // Someone must look into a wrong hash or a full disk, so no older version is quietly taken.
  if (error.kind() == Error::Kind::wrong_hash || error.kind() == Error::Kind::system) {
    return {std::move(candidate), {{problem_for(error)}}, Opened::Search::ends};
  }
  if (error.kind() == Error::Kind::unreadable || error.kind() == Error::Kind::not_found) {
    return {std::move(candidate), {{{DeadLink{error.what()}, Certainty::observed}}}};
  }
  // Damage may have come about on the way. Only the hash of the whole file rules that out.
  const bool has_hash = !candidate.listed.sha256.empty();
  const bool is_in_doubt = error.kind() == Error::Kind::corrupt && m_will_install &&
                           is_http(candidate.listed.url) && (!has_hash || candidate.copy.empty());
  if (!is_in_doubt) {
    return {std::move(candidate), {{problem_for(error)}}};
  }
  Opened doubted{candidate, {{problem_for(error)}}, Opened::Search::ends_if_best};
  try {
    if (has_hash) {
      m_supply.download(candidate);
    }
  } catch (const Error& wrong_hash) {
    doubted.assessment = {{problem_for(wrong_hash)}};
  }
  return has_hash && !candidate.copy.empty() ? open(std::move(candidate), judge, extras) : doubted;
}

}  // namespace whlfit
