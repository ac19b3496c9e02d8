#include "whlfit/solve/shortlist.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/installability.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/ranking.hpp"
#include "whlfit/solve/supply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using Limits = std::vector<VersionConflict>;

Problems objections(const Candidate& candidate, const Limits& limits, ShortlistOptions options) {
  Problems problems;
  for (const auto& limit : limits) {
    if (!limit.allowed.allows(candidate.file().version)) {
      problems.emplace_back(limit, Certainty::certain);
    }
  }
  if (options.official_only && !candidate.publication.is_official()) {
    problems.emplace_back(NotOfficial{candidate.publication}, Certainty::certain);
  }
  return problems;
}

bool is_for_other_platform(const TagSet::Fit& fit) {
  return fit.mismatch && fit.mismatch != TagMismatch::libc;
}

/// In minor releases. A tag such as cp311 ends in the minor.
uint64_t distance_to(const Environment& target, const std::string& python_tag) {
  const auto minor = to_number(python_tag.substr(std::min<size_t>(3, python_tag.size())));
  const auto own = target.python ? target.python->version[1] : 0;
  return std::max(minor.value_or(0), own) - std::min(minor.value_or(0), own);
}

/// Drops the wheels for another Python or system, which are most of a listing, and returns the
/// nearest of them.
std::optional<Rejection> drop_other_platforms(
    std::vector<ListedWheel>& wheels, const std::function<TagSet::Fit(const WheelName&)>& fit,
    const Environment& target) {
  std::optional<std::pair<TagMismatch, ListedWheel>> nearest;
  const auto nearness = [&](TagMismatch mismatch, const ListedWheel& wheel) {
    return std::tuple<TagMismatch, const Version&, uint64_t>(
        mismatch, wheel.version, ~distance_to(target, wheel.name.python));
  };
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    if (!is_for_other_platform(fit(wheel.name))) {
      return false;
    }
    const auto mismatch = fit(wheel.name).mismatch.value();
    if (!nearest || nearness(mismatch, wheel) > nearness(nearest->first, nearest->second)) {
      nearest = {mismatch, wheel};
    }
    return true;
  });
  if (!nearest) {
    return std::nullopt;
  }
  const auto& [mismatch, wheel] = *nearest;
  return Rejection{wheel.file->url, wrong_tag(wheel.name, mismatch), wheel.version};
}

}  // namespace

Problems objections_to(const Candidate& candidate, const Judge& judge, ShortlistOptions options) {
  return objections(candidate, judge.pins().on(candidate.file().name), options);
}

Candidate named_by_user(const Requirement& requirement, Supply& supply, const Knowledge& rules) {
  auto listed = supply.locate(requirement.url);
  auto name = WheelName::parse(tidy_file_name(listed.url));
  if (!name) {
    throw Error(
        Error::Kind::unreadable,
        fmt::format("{} is not the path or URL of a wheel", shown_url(requirement.url)),
        std::string("whlfit takes only wheels. Leave sources and editable projects to pip or uv.") +
            (requirement.url == "." ? " `uv export --no-emit-project` leaves this line out." : ""));
  }
  return make_candidate(std::move(listed), std::move(*name), rules);
}

Shortlist make_shortlist(const Listing& listing, const Requirement& requirement, const Judge& judge,
                         ShortlistOptions options) {
  const auto& target = judge.target();
  std::unordered_map<std::string, TagSet::Fit> fits;
  const auto fit = [&](const WheelName& name) {
    const auto [known, is_new] = fits.try_emplace(name.tag());
    return is_new ? known->second = judge.tags().fit(name) : known->second;
  };
  const bool asks_for_build = contains(requirement.specifier.str(), "+");
  auto [wheels, left_out] = thinned_wheels_in(
      listing, requirement.name,
      [&](const WheelName& name) { return asks_for_build || !is_for_other_platform(fit(name)); });
  Shortlist shortlist{.listed = wheels.size() + left_out};
  keep_eligible(wheels, requirement.specifier, target.allows_prereleases);
  // Whoever pins one has chosen it, and the judge warns of a namesake.
  if (!requirement.specifier.pinned()) {
    shortlist.listed -= options.any_major ? 0 : drop_pure_forerunners(wheels);
    shortlist.listed -= drop_known_stand_ins(wheels, judge.rules().package(requirement.name));
  }
  if (wheels.empty()) {
    return shortlist;
  }
  shortlist.newest = std::ranges::max_element(wheels, {}, [](const ListedWheel& wheel) {
                       return std::tuple<bool, size_t, const Version&>(
                           wheel.name.variant.empty(), wheel.file->precedence, wheel.version);
                     })->version;
  if (!options.any_major && requirement.specifier.empty() &&
      !judge.rules().package(requirement.name).follows_torch) {
    const auto is_older = [major = (*shortlist.newest)[0]](const ListedWheel& wheel) {
      return wheel.version[0] != major;
    };
    shortlist.leaves_out_older_majors = std::erase_if(wheels, is_older) > 0;
  }

  if (auto nearest = drop_other_platforms(wheels, fit, target)) {
    shortlist.rejected.push_back(std::move(*nearest));
  }

  const auto limits = judge.pins().on(requirement.name);
  shortlist.rejected.reserve(wheels.size() + 1);
  for (auto& wheel : wheels) {
    const size_t tag_priority = fit(wheel.name).priority;
    auto candidate = make_candidate(*wheel.file, std::move(wheel.name), judge.rules());
    auto problems = judge.assess_name(candidate.facts).problems;
    append(problems, objections(candidate, limits, options));
    if (const auto wrong = hash_not_allowed(candidate.file(), candidate.listed.sha256, target)) {
      problems.push_back(*wrong);
    }
    if (const auto* error = first_error(problems, Purpose::choose)) {
      const auto& built_for = candidate.facts.label.torch;
      const uint64_t distance =
          built_for && target.torch ? release_distance(*built_for, target.torch->version) : 0;
      shortlist.rejected.push_back({std::move(candidate.listed.url),
                                    std::move(problems[error - problems.data()]),
                                    std::move(wheel.version), distance});
    } else {
      const auto doubts = std::ranges::count(problems, Certainty::possible, &Problem::certainty);
      shortlist.contenders.push_back(
          {std::move(candidate), tag_priority, static_cast<size_t>(doubts)});
    }
  }
  put_best_first(shortlist.contenders, target);
  if (options.prefers_default_index && target.torch &&
      is_default_build(*target.torch, target.platform(), judge.rules())) {
    std::ranges::stable_sort(shortlist.contenders, std::greater(), [](const Contender& one) {
      const auto& listed = one.candidate.listed;
      return std::tuple{listed.precedence, one.candidate.file().version.without_local(),
                        listed.from_default_index};
    });
  }
  return shortlist;
}

bool has_likely_wheel(const Requirement& requirement, Supply& supply, const Judge& judge,
                      bool official_only) {
  if (!requirement.url.empty()) {
    return first_error(
               judge.assess_name(named_by_user(requirement, supply, judge.rules()).facts).problems,
               Purpose::choose) == nullptr;
  }
  const auto& known = judge.rules().package(requirement.name);
  const auto& listing = supply.list(requirement.name, judge.target(), Scope::all);
  // The rules leave out releases that are too old to matter, whose names then suit any torch.
  const auto is_likely = [&](const Contender& one) {
    const auto& facts = one.candidate.facts;
    // A copy in a folder of wheels is most likely the published one.
    if (const auto row = known.torch_for.find(one.candidate.file().version);
        row != known.torch_for.end() && !facts.names_its_torch() &&
        !requirement.specifier.pinned()) {
      return !judge.target().torch || row->second.allows(judge.target().torch->version);
    }
    return known.torch_for.empty() || facts.names_its_torch() || requirement.specifier.pinned() ||
           one.candidate.file().version > known.torch_for.rbegin()->first;
  };
  return std::ranges::any_of(
      make_shortlist(listing.files, requirement, judge, {official_only, !known.needs_cuda})
          .contenders,
      is_likely);
}

}  // namespace whlfit
