#include "whlfit/resolve/remedy.hpp"

#include "whlfit/base/url.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/resolve/source_build.hpp"
#include "whlfit/resolve/ways_out.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

namespace whlfit {

namespace {

std::string describe(const Choice& choice) {
  const auto& candidate = choice.candidate;
  const bool stranger = !candidate.official && is_http(candidate.listed.url);
  return fmt::format(
      "{} {}{}", candidate.file.name, candidate.file.version.without_local().str(),
      stranger ? fmt::format(" (built by {}, a third party)", candidate.publisher) : "");
}

}  // namespace

std::string Remedies::command_for(const std::vector<Choice>& choices) const {
  Strings wheels;
  Strings dependencies;
  for (const auto& choice : choices) {
    wheels.push_back(choice.candidate.file.name + " @ " +
                     with_sha256(choice.url, choice.candidate.listed.sha256));
    for (const auto& requirement : applicable(choice.requires_dist, m_target.markers())) {
      const auto have = m_target.version_of(requirement.name);
      if (!m_target.packages.empty() && requirement.name != "torch" &&
          !(have && requirement.specifier.allows(*have))) {
        add_unique(dependencies, requirement.str());
      }
    }
  }
  auto command = replace_command(m_target, wheels);
  if (dependencies.empty() || !m_target.python.value().uv_project.empty()) {
    return command;
  }
  if (const auto torch = m_target.version_of("torch")) {
    dependencies.push_back("torch==" + torch->without_local().str());
  }
  return command + " && " + install_command(m_target, dependencies);
}

void Remedies::mend(const std::string& package, const std::string& version, Findings& findings) {
  if (std::ranges::none_of(findings, is_cured_by_another_wheel)) {
    return;
  }
  const Requirement any{package};
  if (Catalogue::get().package(package).source_only) {
    suggest_another_wheel(
        findings, {fmt::format("Uninstall {} if you do not use it; else build it again against "
                               "this torch, with --no-build-isolation and --no-cache-dir.",
                               package)});
    return;
  }
  Resolution resolution;
  const auto same = Version::parse(version);
  for (const bool official_only : {m_keep == Keep::publisher, false}) {
    for (const auto& requirement :
         {same ? Requirement::parse(package + "==" + same->without_local().str()) : any, any}) {
      if (!resolution.chosen) {
        resolution = m_resolver.resolve(requirement, m_target, {official_only});
      }
    }
  }

  if (const auto& choice = resolution.chosen) {
    const auto& candidate = choice->candidate;
    auto description = fmt::format("Install {}, leaving torch as it is.", describe(*choice));
    if (!m_target.libc && candidate.known.glibc_needed) {
      description +=
          fmt::format(" It needs glibc {} or later.", candidate.known.glibc_needed->str());
    }
    suggest_another_wheel(findings, {description, command_for({*choice})});
    m_choices.push_back(*choice);
  } else if (verdict_of(resolution.findings) == Verdict::incompatible) {
    add_ways_out(resolution, m_resolver, any, m_target);
    auto ways = resolution.findings[0].fixes;
    if (!ways.empty()) {
      ways[0].description = "No listed wheel fits. " + ways[0].description;
    }
    for (const auto& way : ways | std::views::reverse) {
      suggest_another_wheel(findings, way);
    }
  } else {
    suggest_another_wheel(findings, fitting_wheel_fix(m_target, package));
  }
}

std::optional<Fix> Remedies::combine(std::vector<WheelResult>& wheels) const {
  if (m_choices.size() < 2) {
    return std::nullopt;
  }
  Strings names;
  Strings single_commands;
  for (const auto& choice : m_choices) {
    names.push_back(describe(choice));
    single_commands.push_back(command_for({choice}));
  }
  Fix all{fmt::format("Install {}, leaving torch as it is.", listed(names, "and", names.size())),
          command_for(m_choices)};
  for (auto& wheel : wheels) {
    for (auto& finding : wheel.findings) {
      std::ranges::replace_if(
          finding.fixes, [&](const Fix& fix) { return has(single_commands, fix.command); }, all);
    }
  }
  return all;
}

}  // namespace whlfit
