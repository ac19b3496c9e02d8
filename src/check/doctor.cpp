#include "whlfit/check/doctor.hpp"

#include "whlfit/check/advice.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/cuda_packages.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {

namespace {

Findings judge_numpy(const Environment& target) {
  const auto numpy = target.version_of("numpy");
  if (!target.torch || !numpy || (*numpy)[0] < 2 ||
      target.torch->version.minor() >= torch_rules().numpy2_from) {
    return {};
  }
  Finding finding{
      Code::numpy_abi,
      Severity::error,
      fmt::format("torch {} was built for NumPy 1, and cannot exchange arrays with NumPy {}",
                  target.torch->version.str(), numpy->str()),
      {},
      {{"Go back to NumPy 1.", install_command(target, {"numpy<2"})}}};
  finding.final = true;
  return {finding};
}

/// A module built for NumPy 2 loads under NumPy 1, but its package may still refuse to work.
Findings judge_numpy_pin(const Distribution& package, const Environment& target) {
  const auto numpy = target.version_of("numpy");
  Strings lines = package.requires_dist;
  std::erase_if(lines, [](const std::string& line) { return !lower(line).starts_with("numpy"); });
  for (const auto& requirement : applicable(lines, target.markers())) {
    if (requirement.name != "numpy" || !numpy || requirement.specifier.allows(*numpy)) {
      continue;
    }
    const bool same_major =
        std::ranges::any_of(std::views::iota(uint64_t{0}, uint64_t{30}), [&](uint64_t minor) {
          return requirement.specifier.allows(Version::of({(*numpy)[0], minor, 4}));
        });
    if (same_major || requirement.specifier.pinned_minor().value_or(Version())[0] == (*numpy)[0]) {
      continue;
    }
    return {
        {Code::numpy_abi,
         Severity::warning,
         fmt::format("it requires {}; you have {}", requirement.str(), numpy->str()),
         {},
         {{"Install the NumPy that it asks for.", install_command(target, {requirement.str()})}}}};
  }
  return {};
}

WheelResult examine(const Distribution& package, const Starts& starts, const Environment& target) {
  // NVIDIA's own libraries hold gigabytes of GPU code, and serve every GPU that their CUDA does.
  const bool with_gpu_code =
      !target.gpus.empty() && !package.name.starts_with("nvidia-") && package.name != "torch";
  auto facts = read_installed(package, target, with_gpu_code);
  auto judgement = judge_wheel(facts, starts, target, {}, false);
  while (!judgement.wants.mentions.empty()) {
    read_installed_mentions(package, facts, judgement.wants.mentions);
    judgement = judge_wheel(facts, starts, target, {}, false);
  }
  auto& findings = judgement.result.findings;
  if (!facts.binaries.empty() && !has_code(findings, Code::numpy_abi)) {
    append(findings, judge_numpy_pin(package, target));
  }
  // Nothing is about to be installed here: what is missing is simply missing.
  for (auto& finding : findings) {
    if (finding.code == Code::package_missing && finding.undecided) {
      finding = {Code::package_missing,
                 Severity::error,
                 "it needs torch, which is not installed",
                 finding.evidence,
                 {{"Install a torch that it was built for."}}};
    }
  }
  return std::move(judgement.result);
}

}  // namespace

CheckReport examine_environment(Environment target, const Strings& names) {
  CheckReport report{std::move(target)};
  const auto& here = report.target;
  const Starts starts(here, here.libraries, true);
  report.findings = judge_environment(starts, here);
  judge_cuda_packages(starts, here, report.findings);
  append(report.findings, judge_numpy(here));
  const bool torch_fails = here.torch && starts.torch_result.fails();

  for (const auto& name : names) {
    if (here.package(name) == nullptr) {
      report.wheels.push_back({name,
                               name,
                               {},
                               {{Code::package_missing,
                                 Severity::error,
                                 "it is not installed in this environment",
                                 {},
                                 {fitting_wheel_fix(here, name)}}}});
    }
  }
  for (const auto& package : here.packages) {
    if (!names.empty() && !has(names, package.name)) {
      continue;
    }
    // With torch broken, its parts would only say the same again.
    if (torch_fails && names.empty() &&
        (package.name == "torch" || package.name.starts_with("nvidia-"))) {
      continue;
    }
    WheelResult result{package.info_folder, package.name, package.version};
    try {
      result = examine(package, starts, here);
    } catch (const Error& error) {
      result.findings.push_back(
          {Code::library_missing,
           Severity::error,
           fmt::format("one of its libraries is damaged: {}", error.what()),
           {},
           {{"Install it again.",
             replace_command(here, {package.name + "==" + package.version})}}});
    }
    if (!result.libraries.empty() || !result.findings.empty() || !names.empty()) {
      report.wheels.push_back(std::move(result));
    }
  }
  if (here.gpus.empty()) {
    report.not_checked.emplace_back("gpu");
  }
  put_in_order(report.findings);
  return report;
}

}  // namespace whlfit
