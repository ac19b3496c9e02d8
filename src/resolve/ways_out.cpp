#include "whlfit/resolve/ways_out.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/resolve/source_build.hpp"
#include "whlfit/resolve/torch_choice.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// By names and rules alone, since dozens of targets are tried.
std::optional<Version> version_that_fits(const ProjectListing& listing,
                                         const Requirement& requirement, const Environment& target,
                                         bool official_only) {
  const auto shortlist = make_shortlist(listing, requirement, target, {official_only});
  for (const auto& entry : shortlist.entries) {
    if (entry.doubts.empty() && (names_its_torch(entry.candidate) || !target.torch)) {
      return entry.candidate.file.version.without_local();
    }
  }
  return std::nullopt;
}

/// The wheels that mention one of these texts. Trying a target on fewer names is much faster.
ProjectListing narrowed(const ProjectListing& listing, const Strings& texts) {
  ProjectListing result;
  for (const auto& file : listing.files) {
    if (std::ranges::any_of(
            texts, [&](const std::string& text) { return contains(file.listed.url, text); })) {
      result.files.push_back(file);
    }
  }
  return result;
}

std::optional<Fix> another_torch(const ProjectListing& all, const Requirement& requirement,
                                 Environment target, bool official_only) {
  if (!target.torch) {
    return std::nullopt;
  }
  const auto current = *target.torch;
  const auto listing = narrowed(all, {"-" + target.python.value().abi + "-", "-abi3-", "-none-"});
  auto torches = suitable_torches(target);
  std::ranges::stable_sort(torches, {}, [&](const Torch& torch) {
    return std::pair{release_distance(torch.version, current.version),
                     torch.version.base() != current.version.base()};
  });
  for (const auto& torch : torches | std::views::take(60)) {
    target.torch = torch;
    if (torch.version.base() == current.version.base() && torch.cuda == current.cuda &&
        torch.cxx11_abi == current.cxx11_abi) {
      continue;
    }
    if (const auto version = version_that_fits(listing, requirement, target, official_only)) {
      return Fix{fmt::format("Change torch to {}, for which {} {} has a wheel. Your other torch "
                             "extensions must then change too.",
                             torch.str(), requirement.name, version->str()),
                 torch_install_command(target, torch)};
    }
  }
  return std::nullopt;
}

std::optional<Fix> another_python(const ProjectListing& listing, const Requirement& requirement,
                                  Environment target, bool official_only) {
  const auto minor = static_cast<long>(target.python.value().version[1]);
  const auto* release = target.torch ? torch_rules().release(target.torch->version) : nullptr;
  for (const long step : {0, -1, 1, -2, 2, -3, 3}) {
    if (minor + step < 8 || (step == 0 && !target.python->abi.ends_with('t'))) {
      continue;
    }
    target.python = describe_python(fmt::format("3.{}", minor + step));
    if (release != nullptr && !release->python.allows(target.python->version)) {
      continue;
    }
    if (const auto version = version_that_fits(narrowed(listing, {"-" + target.python->abi + "-"}),
                                               requirement, target, official_only)) {
      return Fix{fmt::format("Use Python {}, for which {} {} has a wheel.", target.python->str(),
                             requirement.name, version->str())};
    }
  }
  return std::nullopt;
}

}  // namespace

void add_ways_out(Resolution& resolution, Resolver& resolver, const Requirement& requirement,
                  const Environment& target) {
  auto& findings = resolution.findings;
  if (findings.empty() || findings[0].code != Code::no_wheel) {
    return;
  }
  const auto& rules = Catalogue::get().package(requirement.name);
  const bool official_only = resolver.sources().options().official_only;
  const auto& listing = resolver.sources().list(requirement.name, target);
  const auto obstacle = findings.size() > 1 ? findings[1] : Finding();
  std::vector<Fix> ways;

  if (const auto other = resolver.resolve({requirement.name}, target, {.any_major = true}).chosen) {
    const auto version = other->candidate.file.version.without_local().str();
    ways.push_back(
        {fmt::format("Take {} {}, which has a wheel that fits.", requirement.name, version),
         fitting_wheel_fix(target, requirement.name + "==" + version).command});
  }
  if (obstacle.code == Code::third_party) {
    ways.push_back({"Leave out --official-only, if you trust that publisher."});
  }
  if (!obstacle.final && obstacle.code != Code::version_conflict) {
    for (const auto& way : {another_torch(listing, requirement, target, official_only),
                            another_python(listing, requirement, target, official_only)}) {
      if (way) {
        ways.push_back(*way);
      }
    }
    if (obstacle.code != Code::torch_not_cuda) {
      const auto toolchain = is_at_hand(target) ? std::optional(find_toolchain()) : std::nullopt;
      ways.push_back(source_build_fix(requirement, target, toolchain));
      if (toolchain) {
        append(findings, judge_toolchain(*toolchain, requirement.name, target));
      }
    }
  }
  if (!rules.alternative.empty() && !has(obstacle.fixes, Fix{rules.alternative})) {
    ways.push_back({rules.alternative});
  }
  findings[0].fixes = std::move(ways);
}

}  // namespace whlfit
