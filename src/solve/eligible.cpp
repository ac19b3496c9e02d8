#include "whlfit/solve/eligible.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

std::string_view encoded_name(const ListedFile& file) {
  return base_name(cut(file.url, "?").first);
}

std::optional<ListedWheel> as_wheel_of(const std::string& project, const ListedFile& file) {
  auto name = WheelName::parse(percent_decode(encoded_name(file)));
  if (!name || (!project.empty() && name->name != project)) {
    return std::nullopt;
  }
  auto version = name->version.without_local();
  return ListedWheel{&file, std::move(*name), std::move(version)};
}

}  // namespace

std::vector<ListedWheel> wheels_in(const Listing& listing, const std::string& project) {
  return thinned_wheels_in(listing, project, [](const WheelName&) { return true; }).wheels;
}

ThinnedWheels thinned_wheels_in(const Listing& listing, const std::string& project,
                                const std::function<bool(const WheelName&)>& is_of_use) {
  ThinnedWheels result;
  std::unordered_set<std::string> of_no_use;
  std::string key;
  for (const auto& file : listing) {
    const auto [public_part, rest] = cut(encoded_name(file), "%2B");
    key.assign(public_part).append(file.yanked ? "!" : "-").append(cut(rest, "-").second);
    if (of_no_use.contains(key)) {
      ++result.left_out;
    } else if (auto wheel = as_wheel_of(project, file)) {
      if (!rest.empty() && !is_of_use(wheel->name)) {
        of_no_use.insert(key);
      }
      result.wheels.push_back(std::move(*wheel));
    }
  }
  return result;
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
