#include "whlfit/gather/project/pins.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/pep/marker.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// A local version is greater than the plain one, so it wins from any index that has it.
Version as_installer_takes(const Version& version, const InstallerSettings& settings,
                           const Knowledge& rules) {
  if (const auto pinned = settings.pinned.find(std::string(k_torch));
      pinned != settings.pinned.end()) {
    return with_channel(version, {pinned->second.url});
  }
  auto taken = with_channel(version, {"/whl/" + settings.torch_channel, settings.index.url});
  const auto* release = rules.torch.release(version);
  for (const auto& index : settings.extra_indexes) {
    const auto other = with_channel(taken, {index.url});
    const auto cuda = describe_torch(other, {"x86_64"}, rules).cuda;
    if (release == nullptr || !cuda || has(release->cuda, *cuda)) {
      taken = other;
    }
  }
  return taken;
}

/// Where extras fork it, a CUDA build that the machine can use comes before the others.
std::optional<Version> locked_torch(const std::string& lock_file, const Environment& target,
                                    const Knowledge& rules) {
  const auto torches = torches_in_uv_lock(lock_file, target.markers());
  const auto best = std::ranges::max_element(torches, {}, [&](const Version& version) {
    const auto cuda = describe_torch(version, target.platform(), rules).cuda;
    const auto driver = target.driver_cuda();
    return std::tuple{cuda.has_value(), !cuda || !driver || (*cuda)[0] <= (*driver)[0], cuda};
  });
  return best == torches.end() ? std::nullopt : std::optional(*best);
}

/// A wheel's own version, an exact pin, or the last release of a pinned minor.
std::optional<Version> required_torch(const RequirementsFile& requirements, const Specifier& asked,
                                      const Environment& target, const Knowledge& rules) {
  auto pinned = asked.pinned();
  for (const auto& line : requirements.lines) {
    if (const auto wheel = WheelName::parse(tidy_file_name(line.requirement.url));
        wheel && wheel->name == k_torch && line.requirement.applies(target.markers())) {
      pinned = wheel->version;
    }
  }
  if (pinned || !asked.pinned_minor()) {
    return pinned;
  }
  for (const auto& build : rules.history().builds()) {
    if (asked.allows(build.version)) {
      pinned = build.version;
    }
  }
  return pinned ? pinned : asked.pinned_minor();
}

}  // namespace

AskedVersions::AskedVersions(const RequirementsFile& requirements, const Environment& target) {
  const auto markers = target.markers();
  const auto add = [&](const Requirement& requirement) {
    if (!requirement.specifier.empty() && requirement.applies(markers)) {
      m_by_project[requirement.name].add(requirement.specifier);
    }
  };
  std::ranges::for_each(requirements.constraints, add);
  std::ranges::for_each(requirements.overrides, add);
  for (const auto& line : requirements.lines) {
    const auto replaces_it = [&](const Requirement& one) {
      return one.name == line.requirement.name && one.applies(markers);
    };
    if (std::ranges::none_of(requirements.overrides, replaces_it)) {
      add(line.requirement);
    }
  }
}

Specifier AskedVersions::of(std::string_view project) const {
  const auto found = m_by_project.find(project);
  return found == m_by_project.end() ? Specifier() : found->second;
}

std::string url_in_constraints(const RequirementsFile& requirements, const std::string& project,
                               const Environment& target) {
  for (const auto* limits : {&requirements.overrides, &requirements.constraints}) {
    for (const auto& one : *limits) {
      if (one.name == project && !one.url.empty() && one.applies(target.markers())) {
        return one.url;
      }
    }
  }
  return {};
}

std::vector<Requirement> wanted_requirements(const RequirementsFile& requirements,
                                             const Environment& target) {
  const AskedVersions asked(requirements, target);
  const auto markers = target.markers();
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<Requirement> wanted;
  for (const auto& line : requirements.lines) {
    auto requirement = line.requirement;
    if (!requirement.applies(markers) || !seen.emplace(requirement.name, requirement.url).second) {
      continue;
    }
    if (requirement.url.empty()) {
      requirement.specifier = asked.of(requirement.name);
      requirement.url = url_in_constraints(requirements, requirement.name, target);
    }
    wanted.push_back(std::move(requirement));
  }
  if (wanted.size() > 1) {
    std::erase_if(wanted,
                  [](const Requirement& requirement) { return requirement.name == k_torch; });
  }
  return wanted;
}

Environment with_pinned_torch(Environment target, const RequirementsFile& requirements,
                              const std::function<InstallerSettings()>& installer,
                              const Knowledge& rules) {
  const auto asked = AskedVersions(requirements, target).of(k_torch);
  const bool has_what_is_asked =
      target.torch && !asked.empty() && asked.allows(target.torch->version);
  if (target.torch.origin() == Origin::option || has_what_is_asked) {
    return target;
  }
  auto pinned = required_torch(requirements, asked, target, rules);
  auto origin = Origin::requirements;
  if (pinned) {
    pinned = as_installer_takes(with_channel(*pinned, {"/whl/" + requirements.torch_channel}),
                                installer(), rules);
  } else if (const auto project = target.torch ? "" : find_upwards("uv.lock"); !project.empty()) {
    pinned = locked_torch(join_path(project, "uv.lock"), target, rules);
    origin = Origin::lock_file;
  }
  if (!pinned) {
    return target;
  }
  auto torch = describe_torch(*pinned, target.platform(), rules);
  return with_described_torch(std::move(target), std::move(torch), origin, rules);
}

std::string torch_channel_of(const RequirementsFile& requirements,
                             const InstallerSettings& settings) {
  const auto pinned = settings.pinned.find(std::string(k_torch));
  return with_channel({}, {pinned == settings.pinned.end() ? "" : pinned->second.url,
                           "/whl/" + requirements.torch_channel, "/whl/" + settings.torch_channel,
                           settings.index.url})
      .local;
}

}  // namespace whlfit
