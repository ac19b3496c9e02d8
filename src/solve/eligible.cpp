#include "whlfit/solve/eligible.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

std::vector<ListedWheel> wheels_in(const Listing& listing, const std::string& project) {
  constexpr size_t k_names_a_task = 1000;
  std::vector<ListedWheel> wheels(listing.size());
  parallel_for((listing.size() / k_names_a_task) + 1, worker_count(), [&](size_t task) {
    const size_t end = std::min((task + 1) * k_names_a_task, listing.size());
    for (size_t index = task * k_names_a_task; index < end; ++index) {
      const auto& file = listing[index];
      auto name = WheelName::parse(percent_decode(base_name(cut(file.url, "?").first)));
      if (name && (project.empty() || name->name == project)) {
        auto version = name->version.without_local();
        wheels[index] = {&file, std::move(*name), std::move(version)};
      }
    }
  });
  std::erase_if(wheels, [](const ListedWheel& wheel) { return wheel.file == nullptr; });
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
