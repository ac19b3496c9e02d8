#include "whlfit/check/cuda_packages.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/check/link_findings.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// torch's pins on NVIDIA's wheels, some of which it makes through cuda-toolkit's extras.
std::vector<Requirement> nvidia_requirements(const Environment& target) {
  std::vector<Requirement> result;
  const auto* torch = target.package("torch");
  const auto* toolkit = target.package("cuda-toolkit");
  for (const auto& requirement :
       applicable(torch != nullptr ? torch->requires_dist : Strings(), target.markers())) {
    if (requirement.name.starts_with("nvidia-")) {
      result.push_back(requirement);
    }
    if (requirement.name != "cuda-toolkit" || toolkit == nullptr) {
      continue;
    }
    for (const auto& extra : requirement.extras) {
      auto markers = target.markers();
      markers["extra"] = extra;
      append(result, applicable(toolkit->requires_dist, markers));
    }
  }
  return result;
}

std::string without_cuda_suffix(const std::string& name) {
  const size_t suffix = name.rfind("-cu");
  return suffix != std::string::npos && to_number(name.substr(suffix + 3)) ? name.substr(0, suffix)
                                                                           : name;
}

std::optional<Finding> judge_pins(const std::vector<Requirement>& wanted,
                                  const Environment& target) {
  Finding finding{Code::cuda_runtime, Severity::warning,
                  "the nvidia-* packages are not the ones that torch was built with"};
  Strings pins;
  for (const auto& requirement : wanted) {
    const auto have = target.version_of(requirement.name);
    if (have && requirement.specifier.allows(*have)) {
      continue;
    }
    finding.evidence.push_back(
        fmt::format("torch requires {}; {}", requirement.str(),
                    have ? "you have " + have->str() : "it is not installed"));
    add_unique(pins, requirement.str());
  }
  if (pins.empty()) {
    return std::nullopt;
  }
  finding.fixes.push_back({"Put torch's own back.", replace_command(target, pins)});
  return finding;
}

/// cuDNN and NCCL keep their file names across CUDA majors, so their wheels overwrite each other.
std::optional<Finding> judge_second_major(const std::vector<Requirement>& wanted,
                                          const Environment& target) {
  Strings strangers;
  Strings overwritten;
  for (const auto& package : target.packages) {
    for (const auto& requirement : wanted) {
      if (package.name == requirement.name ||
          without_cuda_suffix(package.name) != without_cuda_suffix(requirement.name) ||
          std::ranges::find(wanted, package.name, &Requirement::name) != wanted.end()) {
        continue;
      }
      add_unique(strangers, package.name);
      add_unique(overwritten, requirement.str());
    }
  }
  if (strangers.empty()) {
    return std::nullopt;
  }
  const bool clash = std::ranges::any_of(strangers, [](const std::string& name) {
    const auto known =
        std::ranges::find(cuda_rules().libraries, without_cuda_suffix(name), &CudaLibrary::package);
    return known != cuda_rules().libraries.end() && known->sonames.empty();
  });
  auto removal = installer_command(target, "uninstall");
  if (removal[0] != "uv") {
    removal.emplace_back("-y");
  }
  append(removal, strangers);
  return Finding{
      Code::cuda_runtime,
      clash ? Severity::warning : Severity::note,
      clash ? "packages for two CUDA majors are installed, and overwrite each other's files"
            : "packages for a second CUDA major are installed beside torch's",
      {"not torch's: " + listed(strangers)},
      {{"If nothing else needs them, remove them and restore torch's own.",
        shell_command(removal) + " && " + replace_command(target, overwritten)}}};
}

/// A foreign copy that happens to link is still not the one that torch was tested with.
Findings judge_foreign_copies(const Starts& starts, const Environment& target) {
  Findings findings;
  const auto& process = starts.with_torch;
  for (const auto& own : target.torch.value().rescue_preloads) {
    const auto* loaded = process.loaded(std::string(base_name(own)));
    if (loaded == nullptr) {
      continue;
    }
    const bool cudnn = loaded->name().starts_with("libcudnn");
    if (loaded->library != process.store().open(own)) {
      findings.push_back(shadowed(*loaded, own, target));
      findings.back().severity =
          cudnn || loaded->name().starts_with("libnccl") || loaded->name().starts_with("libcublas")
              ? Severity::warning
              : Severity::note;
      continue;
    }
    // cuDNN opens its other parts by name at the first convolution.
    for (const auto& part : cudnn ? list_folder(dir_name(own)) : Strings()) {
      const auto path = join_path(dir_name(own), part);
      const auto steps = part.starts_with("libcudnn_") && process.loaded(part) == nullptr
                             ? process.search(part, *loaded, true)
                             : std::vector<SearchStep>();
      if (steps.empty() || !steps.back().found ||
          steps.back().found == process.store().open(path)) {
        continue;
      }
      findings.push_back(
          shadowed({steps.back().path, steps.back().found, steps.back().source}, path, target));
      findings.back().severity = Severity::warning;
      break;
    }
  }
  return findings;
}

}  // namespace

void judge_cuda_packages(const Starts& starts, const Environment& target, Findings& findings) {
  if (!target.torch || !target.torch->cuda || target.torch->described) {
    return;
  }
  const auto wanted = nvidia_requirements(target);
  const bool fails = starts.torch_result.fails();
  for (const auto& cause : {judge_pins(wanted, target), judge_second_major(wanted, target)}) {
    if (!cause) {
      continue;
    }
    for (auto& finding : findings) {
      if (cause->severity == Severity::warning && finding.severity == Severity::error &&
          has(std::array{Code::library_missing, Code::symbol_missing, Code::cuda_runtime},
              finding.code)) {
        finding.fixes = cause->fixes;
      }
    }
    findings.push_back(*cause);
  }
  if (!fails) {
    append(findings, judge_foreign_copies(starts, target));
  }
}

}  // namespace whlfit
