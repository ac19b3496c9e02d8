#include "whlfit/resolve/pip_choice.hpp"

#include "whlfit/check/claims.hpp"

#include <optional>
#include <tuple>

namespace whlfit {

std::optional<Listed> what_pip_would_take(Sources& sources, const Requirement& requirement,
                                          const Environment& target) {
  const auto& listing = sources.list(requirement.name, target, Sources::Scope::installer);
  const auto tags = target.tags();
  const auto installed = target.version_of(requirement.name);
  std::optional<std::tuple<bool, bool, Version, long>> best;
  std::optional<Listed> choice;
  for (const auto& [file, built_in] : listing.files) {
    const auto name = WheelName::parse(tidy_file_name(file.url));
    if (!name || !requirement.specifier.allows(name->version) ||
        (file.yanked && !requirement.specifier.pinned())) {
      continue;
    }
    const auto fit = tags.fit(*name);
    if (fit.mismatch || !judge_requires_python(file.requires_python, target).empty()) {
      continue;
    }
    // pip keeps an installed version that satisfies the line.
    const std::tuple rank{
        name->version == installed,
        !name->version.is_prerelease() || requirement.specifier.mentions_prerelease(),
        name->version, -static_cast<long>(fit.priority)};
    if (best >= rank) {
      continue;
    }
    best = rank;
    choice = file;
  }
  if (!choice && !listing.outages.empty()) {
    fail_network(listing.outages[0].message);
  }
  return choice;
}

}  // namespace whlfit
