#include "whlfit/solve/eligible.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

std::vector<ListedWheel> wheels_in(const Listing& listing, const std::string& project) {
  std::vector<ListedWheel> wheels;
  wheels.reserve(listing.size());
  for (const auto& file : listing) {
    auto name = WheelName::parse(percent_decode(base_name(cut(file.url, "?").first)));
    if (name && (project.empty() || name->name == project)) {
      auto version = name->version.without_local();
      wheels.push_back({&file, std::move(*name), std::move(version)});
    }
  }
  return wheels;
}

void keep_eligible(std::vector<ListedWheel>& wheels, const Specifier& specifier) {
  const bool pinned = specifier.pinned().has_value();
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return !specifier.allows(wheel.name.version) || (wheel.file->yanked && !pinned);
  });
  const auto is_prerelease = [](const ListedWheel& wheel) { return wheel.version.is_prerelease(); };
  if (!specifier.mentions_prerelease() && !std::ranges::all_of(wheels, is_prerelease)) {
    std::erase_if(wheels, is_prerelease);
  }
}

}  // namespace whlfit
