#include "whlfit/resolve/torch_choice.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/gather/target/described.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/toml.hpp"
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

/// A version without a local part takes it from an index such as .../whl/cu121.
Version with_channel(Version version, const Strings& indexes) {
  const Regex channel(R"(/whl/(?<name>cu\d+|cpu|rocm[\d.]+|xpu)/?$)");
  for (const auto& index : indexes) {
    if (const auto match = channel.search(index); match && version.local.empty()) {
      version.local = (*match)["name"];
    }
  }
  return version;
}

std::optional<Version> locked_torch(const std::string& lock_file, const Environment& target) {
  if (!contains(try_read_file(lock_file).value_or(""), "\"torch\"")) {
    return std::nullopt;
  }
  for (const auto& package : read_toml(lock_file)["package"].items()) {
    const auto markers = package["resolution-markers"].texts();
    const auto here = [&](const std::string& marker) {
      return evaluate_marker(marker, target.markers());
    };
    if (package["name"].text() == "torch" &&
        (markers.empty() || std::ranges::any_of(markers, here))) {
      return with_channel(Version::require(package["version"].text()),
                          {package["source"]["registry"].text()});
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Torch> suitable_torches(const Environment& target) {
  std::vector<Torch> torches;
  Environment trial{.gpus = target.gpus, .driver = target.driver};
  for (const auto& build : TorchHistory::get().builds() | std::views::reverse) {
    const auto* release = torch_rules().release(build.version);
    if (build.origin != "pypi" ||
        (release != nullptr && !release->python.allows(target.python.value().version))) {
      continue;
    }
    std::vector<Torch> variants{describe_torch(build.version, target.arch)};
    for (const auto& cuda : release != nullptr ? release->cuda : std::vector<Version>()) {
      auto version = build.version;
      version.local = fmt::format("cu{}{}", cuda[0], cuda[1]);
      if (cuda != variants[0].cuda) {
        variants.insert(variants.begin() + 1, describe_torch(version, target.arch));
      }
    }
    for (auto& torch : variants) {
      trial.torch = torch;
      const bool glibc_suits =
          !target.libc ||
          torch_rules().traits(torch.version, torch.cuda, target.arch).glibc <= target.libc;
      if (torch.cuda && glibc_suits && verdict_of(judge_torch_on_gpus(trial)) == Verdict::fits) {
        torches.push_back(std::move(torch));
      }
    }
  }
  return torches;
}

Specifier asked_of(const std::string& project, const RequirementsFile& requirements,
                   const Environment& target) {
  Specifier all;
  auto lines = requirements.constraints;
  for (const auto& line : requirements.lines) {
    lines.push_back(line.requirement);
  }
  for (const auto& requirement : lines) {
    if (requirement.name == project && requirement.applies(target.markers())) {
      all.add(requirement.specifier);
    }
  }
  return all;
}

Environment with_pinned_torch(Environment target, const RequirementsFile& requirements) {
  if (target.origins["torch"] == "option") {
    return target;
  }
  const auto asked = asked_of("torch", requirements, target);
  auto pinned = asked.pinned();
  std::string origin = "requirements";
  for (const auto& line : requirements.lines) {
    if (const auto wheel = WheelName::parse(tidy_file_name(line.requirement.url));
        wheel && wheel->name == "torch" && line.requirement.applies(target.markers())) {
      pinned = wheel->version;
    }
  }
  if (!pinned && asked.pinned_minor()) {
    for (const auto& build : TorchHistory::get().builds()) {
      if (asked.allows(build.version)) {
        pinned = build.version;
      }
    }
  }

  if (pinned && target.torch && !asked.empty() && asked.allows(target.torch->version)) {
    return target;
  }
  if (pinned) {
    Strings indexes = requirements.extra_indexes;
    indexes.insert(indexes.begin(), requirements.index_url);
    pinned = with_channel(*pinned, indexes);
  } else if (const auto project = target.torch ? "" : find_upwards("uv.lock"); !project.empty()) {
    pinned = locked_torch(join_path(project, "uv.lock"), target);
    origin = "uv.lock";
  }
  if (!pinned) {
    return target;
  }
  target.origins["torch"] = origin;
  const auto torch = describe_torch(*pinned, target.arch);
  return with_described_torch(std::move(target), torch);
}

}  // namespace whlfit
