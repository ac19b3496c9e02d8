#include "whlfit/solve/eligible.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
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

bool is_pure(const ListedWheel& wheel) {
  return wheel.name.platform == "any";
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

void keep_eligible(std::vector<ListedWheel>& wheels, const Specifier& specifier,
                   bool with_prereleases) {
  const bool pinned = specifier.pinned().has_value();
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return !specifier.allows(wheel.name.version) || (wheel.file->yanked && !pinned) ||
           wheel.file->gives_way_for(specifier);
  });
  if (with_prereleases || specifier.mentions_prerelease()) {
    return;
  }
  // uv takes an earlier index's pre-release before a later one's final release.
  std::optional<size_t> of_final;
  for (const auto& wheel : wheels) {
    if (!wheel.version.is_prerelease()) {
      of_final = std::max(of_final.value_or(0), wheel.file->precedence);
    }
  }
  std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return wheel.version.is_prerelease() && of_final >= wheel.file->precedence;
  });
}

size_t drop_known_stand_ins(std::vector<ListedWheel>& wheels, const PackageRules& package) {
  return std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return is_pure(wheel) && (package.is_impostor(wheel.version) ||
                              (package.compiled && package.compiled->allows(wheel.version)));
  });
}

size_t drop_pure_forerunners(std::vector<ListedWheel>& wheels) {
  std::map<size_t, std::optional<Version>> first_compiled;  // By precedence.
  std::optional<Version> last_pure;
  for (const auto& wheel : wheels) {
    if (is_pure(wheel)) {
      last_pure = std::max(last_pure.value_or(wheel.version), wheel.version);
    } else if (auto& first = first_compiled[wheel.file->precedence];
               !first || wheel.version < *first) {
      first = wheel.version;
    }
  }
  return std::erase_if(wheels, [&](const ListedWheel& wheel) {
    return is_pure(wheel) && last_pure < first_compiled[wheel.file->precedence];
  });
}

std::optional<Problem> hash_not_allowed(const WheelName& file, const std::string& sha256,
                                        const Environment& target) {
  const auto allowed = target.allowed_hashes.find(file.name);
  if (allowed == target.allowed_hashes.end() || sha256.empty() || has(allowed->second, sha256)) {
    return std::nullopt;
  }
  return problem_for(Error(Error::Kind::wrong_hash,
                           fmt::format("{} has the SHA-256 {}, which no --hash of its line gives",
                                       file.file_name, sha256)));
}

}  // namespace whlfit
