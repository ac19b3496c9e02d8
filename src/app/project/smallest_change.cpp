#include "whlfit/app/project/smallest_change.hpp"

#include "whlfit/app/project/search.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_most_tried_alone = 4;
constexpr int k_most_widenings = 4;

bool limits_version(const Requirement& line) {
  return !line.specifier.empty() || (!line.url.empty() && !names_sources(line));
}

/// Each keeps its pin where that is possible.
Attempt with_lines_freed(const Strings& names, SetWork work) {
  for (auto& [place, line, editable] : work.file.lines) {
    if (has(names, line.name) && limits_version(line)) {
      if (const auto pinned = line.specifier.pinned()) {
        work.preferred.insert_or_assign(line.name, *pinned);
      }
      line = {line.name, line.extras};
    }
  }
  if (has(names, k_torch)) {
    work.file.torch_channel.clear();
    work.stays_near = true;
  }
  return find_set(std::move(work));
}

std::optional<ChangeLines> edits_for(const Attempt& attempt, const SetWork& work) {
  ChangeLines change;
  for (const auto& [place, line, editable] : work.file.lines) {
    const auto* now =
        attempt.end == Attempt::End::found ? find_package(attempt.packages, line.name) : nullptr;
    if (now == nullptr || !now->version || !limits_version(line)) {
      continue;
    }
    const auto is_it = [&, &url = line.url](const ListedFile& file) {
      return tidy_file_name(file.url) == tidy_file_name(url);
    };
    if (line.url.empty() ? !line.specifier.allows(*now->version)
                         : std::ranges::none_of(now->wheels, is_it)) {
      change.edits.push_back(
          {line.str(),
           Requirement{line.name, line.extras, compared_with("==", *now->version)}.str()});
    }
  }
  return change.edits.empty() ? std::nullopt : std::optional(change);
}

/// Those of `names` that a line limits.
Strings limited_among(Strings names, const SetWork& work) {
  Strings limited;
  for (auto& name : names) {
    if (std::ranges::any_of(work.file.lines, [&](const auto& line) {
          return line.requirement.name == name && limits_version(line.requirement);
        })) {
      add_unique(limited, std::move(name));
    }
  }
  return limited;
}

/// Frees more lines for as long as each failure names new ones.
std::optional<ChangeLines> by_freeing_several(Strings names, const SetWork& work) {
  for (int step = 0; step < k_most_widenings && !names.empty(); ++step) {
    const auto attempt = with_lines_freed(names, work);
    const size_t before = names.size();
    append(names, attempt.suspects);
    names = limited_among(std::move(names), work);
    if (attempt.end == Attempt::End::found || names.size() == before) {
      return edits_for(attempt, work);
    }
  }
  return std::nullopt;
}

std::optional<ChangeLines> by_dropping(const std::string& name, SetWork work) {
  const auto is_its = [&](const auto& line) { return line.requirement.name == name; };
  const auto line = std::ranges::find_if(work.file.lines, is_its);
  if (name == k_torch || line == work.file.lines.end()) {
    return std::nullopt;
  }
  const ChangeLines change{{{line->requirement.str()}}};
  std::erase_if(work.file.lines, is_its);
  return !work.file.lines.empty() && find_set(std::move(work)).end == Attempt::End::found
             ? std::optional(change)
             : std::nullopt;
}

}  // namespace

std::optional<ChangeLines> smallest_change(const Attempt& failure, const SetWork& work) {
  auto suspects = limited_among(failure.suspects, work);
  // torch is changed last, since all else follows it.
  std::ranges::stable_partition(suspects, [](const std::string& name) { return name != k_torch; });
  for (const auto& name :
       suspects | std::views::take(suspects.size() > 1 ? k_most_tried_alone : 0)) {
    if (auto change = edits_for(with_lines_freed({name}, work), work)) {
      return change;
    }
  }
  if (auto change = by_freeing_several(suspects, work)) {
    return change;
  }
  for (const auto& name : failure.suspects | std::views::take(k_most_tried_alone)) {
    if (auto change = by_dropping(name, work)) {
      return change;
    }
  }
  return std::nullopt;
}

}  // namespace whlfit
