#include "whlfit/judge/torch_move.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

/// The minor releases that its findings allow it to have been built for.
Strings releases_of(const WheelReport& wheel) {
  Strings releases;
  for (const auto& finding : wheel.findings) {
    const auto& problem = finding.problem;
    if (finding.weight.severity == Severity::note) {
      continue;
    }
    if (const auto* pin = problem.as<PinReplacesTorch>();
        pin != nullptr && pin->wanted.pinned_minor()) {
      return {pin->wanted.pinned_minor()->str()};
    }
    if (const auto* other = problem.as<OtherTorchRelease>()) {
      append(releases, other->releases);
    } else if (const auto* untested = problem.as<TorchUntested>()) {
      releases.push_back(untested->built_for.minor().str());
    } else if (const auto* gap = problem.as<NoVariant>(); gap != nullptr && gap->of_torch) {
      for (const auto& version : gap->versions) {
        releases.push_back(version.minor().str());
      }
    }
    for (const auto& evidence : problem.evidence()) {
      if (const auto* links = std::get_if<TorchReleases>(&evidence)) {
        append(releases, links->releases);
      }
    }
  }
  return releases;
}

/// Where one of the packages pins it, the very version.
Version exact_version(const TorchMove& move, const std::vector<WheelReport>& wheels) {
  for (const auto& wheel : wheels) {
    for (const auto& finding : wheel.findings) {
      const auto* pin = finding.problem.as<PinReplacesTorch>();
      if (const auto pinned = pin != nullptr ? pin->wanted.pinned() : std::nullopt;
          pinned && pinned->minor() == move.from) {
        return pinned->without_local();
      }
    }
  }
  return move.from;
}

}  // namespace

std::optional<TorchMove> find_torch_move(const std::vector<WheelReport>& wheels,
                                         const Environment& target) {
  if (!target.torch) {
    return std::nullopt;
  }
  std::map<Version, Strings> built_for;
  for (const auto& wheel : wheels) {
    for (const auto& release : wheel.is_ignored ? Strings() : releases_of(wheel)) {
      if (auto& names = built_for[Version::require(release)];
          names.empty() || names.back() != wheel.name) {
        names.push_back(wheel.name);
      }
    }
  }
  built_for.erase(target.torch->version.minor());
  // Of releases that explain as many, the newest.
  std::optional<TorchMove> move;
  for (const auto& [release, names] : built_for) {
    if (names.size() >= (move ? move->packages.size() : 2)) {
      move = {release, names};
    }
  }
  if (move) {
    move->from = exact_version(*move, wheels);
  }
  return move;
}

}  // namespace whlfit
