#include "whlfit/solve/pip_choice.hpp"

#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/installability.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/holds.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace whlfit {
namespace {

bool is_unasked_prerelease(const ListedSources& sources, const Specifier& specifier,
                           const Environment& target) {
  return sources.version.is_prerelease() && !target.allows_prereleases &&
         !specifier.mentions_prerelease();
}

}  // namespace

std::optional<ListedFile> what_pip_would_take(const Listing& listing,
                                              const Requirement& requirement, const Judge& judge) {
  auto wheels = wheels_in(listing, requirement.name);
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return judge.tags().fit(wheel.name).mismatch || !wheel.name.variant.empty() ||
           !judge_requires_python(wheel.file->requires_python, judge.target()).empty();
  });
  keep_eligible(wheels, requirement.specifier, judge.target().allows_prereleases);
  if (wheels.empty()) {
    return std::nullopt;
  }
  // pip keeps an installed version that satisfies the line.
  const auto installed = judge.target().version_of(requirement.name);
  const auto best = std::ranges::max_element(wheels, {}, [&](const ListedWheel& wheel) {
    return std::tuple{!hash_not_allowed(wheel.name, wheel.file->sha256, judge.target()),
                      wheel.name.version == installed, wheel.file->precedence, wheel.name.version,
                      -static_cast<long>(judge.tags().fit(wheel.name).priority)};
  });
  return *best->file;
}

const ListedSources* what_pip_would_build(const ProjectListing& listing,
                                          const Requirement& requirement,
                                          const Environment& target) {
  const auto& specifier = requirement.specifier;
  const auto rank = [&](const ListedSources& one) {
    return std::tuple{one.file.precedence, !is_unasked_prerelease(one, specifier, target),
                      one.version};
  };
  const ListedSources* best = nullptr;
  for (const auto& one : listing.source_archives) {
    if (specifier.allows(one.version) && (!one.file.yanked || specifier.pinned()) &&
        (best == nullptr || rank(*best) < rank(one)) &&
        judge_requires_python(one.file.requires_python, target).empty()) {
      best = &one;
    }
  }
  return best;
}

const ListedSources* what_pip_would_build_instead(const ListedFile& wheel,
                                                  const ProjectListing& listing,
                                                  const Requirement& requirement,
                                                  const Environment& target) {
  const auto* sources = what_pip_would_build(listing, requirement, target);
  if (sources == nullptr || target.prefers_wheels(requirement.name) ||
      is_met(requirement, target)) {
    return nullptr;
  }
  const auto version = WheelName::parse(tidy_file_name(wheel.url)).value().version;
  const bool is_passed_over =
      is_unasked_prerelease(*sources, requirement.specifier, target) && !version.is_prerelease();
  return !is_passed_over && std::tie(sources->file.precedence, sources->version) >
                                std::tie(wheel.precedence, version)
             ? sources
             : nullptr;
}

bool is_on_files_index(const ListedFile& file, const Judge& judge) {
  return !file.from_built_in_source && judge.rules().publisher_of(file.url) == nullptr &&
         (!file.from_default_index || !judge.target().named_indexes.by_file.empty());
}

}  // namespace whlfit
