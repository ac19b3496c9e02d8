#include "whlfit/check/gpu.hpp"

#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace whlfit {

namespace {

/// Best first.
enum class Outcome : uint8_t { runs, compiles, doubtful, needs_driver, nothing };

/// The oldest CUDA whose driver can read this image; nothing where any can.
std::optional<Version> cuda_needed(const GpuImage& image) {
  const auto& rules = cuda_rules();
  auto needed = image.zstd ? std::optional(rules.zstd_from) : std::nullopt;
  if (!image.ptx || image.ptx_isa == 0) {
    return needed;
  }
  const auto toolkit = std::ranges::find_if(
      rules.toolkits, [&](const Toolkit& row) { return row.ptx >= image.ptx_isa; });
  const auto by_isa = toolkit != rules.toolkits.end()
                          ? toolkit->cuda
                          : Version::of({static_cast<uint64_t>(image.ptx_isa / 10 + 4),
                                         static_cast<uint64_t>(image.ptx_isa % 10)});
  return std::max(needed, std::optional(by_isa));
}

struct GroupOutcome {
  Outcome outcome = Outcome::nothing;
  const GpuImage* image = nullptr;
};

GroupOutcome outcome_of(const GpuCode::Group& group, int capability, const Driver& driver) {
  GroupOutcome best;
  for (const auto& image : group.images) {
    if (!image_runs_on(image, capability)) {
      continue;
    }
    auto outcome = image.ptx ? Outcome::compiles : Outcome::runs;
    if (!image.ptx && image.architecture != capability &&
        has(cuda_rules().own_code_only, capability)) {
      outcome = Outcome::doubtful;
    }
    if (driver.cuda && cuda_needed(image) > driver.cuda) {
      outcome = Outcome::needs_driver;
    }
    if (outcome <= best.outcome) {
      best = {outcome, &image};
    }
  }
  return best;
}

std::string driver_in_words(const Driver& driver) {
  return fmt::format("driver {}knows CUDA up to {}",
                     driver.version.empty() ? "" : driver.version + " ",
                     driver.cuda.value_or(Version()).str());
}

Fix newer_driver(const Version& cuda) {
  const uint64_t branch = cuda_rules().driver_for(cuda);
  return {branch == 0 ? "Update the NVIDIA driver."
                      : fmt::format("Update the NVIDIA driver to {} or later.", branch)};
}

std::string contents(const GpuCode& code) {
  auto names = code.names(false);
  append(names, code.names(true));
  return fmt::format("{} {}", code.complete ? "it holds" : "its first GPU code is for",
                     listed(names, "and", 20));
}

Findings judge_one_gpu(const GpuCode& code, const Gpu& gpu, const Driver& driver,
                       const std::string& subject) {
  std::map<Outcome, uint64_t> containers;
  uint64_t total = 0;
  GroupOutcome best;
  for (const auto& group : code.groups) {
    const auto result = outcome_of(group, gpu.capability, driver);
    containers[result.outcome] += group.containers;
    total += group.containers;
    if (result.outcome < best.outcome) {
      best = result;
    }
  }
  const Strings evidence{contents(code)};
  if (best.image == nullptr) {
    return {{Code::gpu_arch, Severity::error,
             fmt::format("{} has no code that runs on {}", subject, gpu.str()), evidence}};
  }
  if (best.outcome == Outcome::needs_driver) {
    const auto needed = cuda_needed(*best.image).value_or(Version());
    const auto what = best.image->ptx && needed > cuda_rules().zstd_from ? "only PTX"
                      : best.image->zstd ? "only code compressed with zstd"
                                         : "only PTX";
    return {{Code::driver_too_old,
             Severity::error,
             fmt::format("for {} {} has {}, which needs a driver for CUDA {}", gpu.str(), subject,
                         what, needed.str()),
             {evidence[0], "the " + driver_in_words(driver)},
             {newer_driver(needed)}}};
  }
  if (best.outcome == Outcome::doubtful) {
    return {{Code::gpu_arch, Severity::warning,
             fmt::format("{} has no code of its own for {}, and {} code may not run there", subject,
                         gpu.str(), best.image->name()),
             evidence}};
  }

  Findings findings;
  if (containers[Outcome::compiles] > containers[Outcome::runs]) {
    findings.push_back(
        {Code::gpu_arch,
         Severity::warning,
         fmt::format("{} has only PTX for {}, so the first run compiles it, which can take minutes",
                     subject, gpu.str()),
         evidence,
         {{"Keep the compiled code between runs: the driver's cache is in ~/.nv, and may be too "
           "small.",
           "export CUDA_CACHE_MAXSIZE=4294967296"}}});
    if (!driver.cuda && best.image->ptx) {
      if (const auto needed = cuda_needed(*best.image)) {
        findings.back().evidence.push_back(
            fmt::format("compiling it needs driver {} or later", cuda_rules().driver_for(*needed)));
      }
    }
  }
  if (const uint64_t lacking = containers[Outcome::nothing] + containers[Outcome::needs_driver];
      lacking > 0) {
    findings.push_back({Code::gpu_arch, Severity::note,
                        fmt::format("{} of {} source files have no code for {}, as is usual where "
                                    "a package picks kernels by GPU",
                                    lacking, total, gpu.str())});
  }
  return findings;
}

}  // namespace

bool image_runs_on(const GpuImage& image, int capability) {
  // CUDA 13 renamed sm_101 to sm_110.
  const int built = image.architecture == 101 ? 110 : image.architecture;
  const int gpu = capability == 101 ? 110 : capability;
  if (image.suffix == 'a') {
    return built == gpu;
  }
  return built <= gpu && (built / 10 == gpu / 10 || (image.ptx && image.suffix == 0));
}

Findings judge_gpu_code(const GpuCode& code, const Environment& target,
                        const std::string& subject) {
  Findings findings;
  std::set<int> seen;
  for (const auto& gpu : target.gpus) {
    if (!code.groups.empty() && seen.insert(gpu.capability).second) {
      append(findings, judge_one_gpu(code, gpu, target.driver, subject));
    }
  }
  return findings;
}

Findings judge_gpu_limits(const std::string& package, const Version& version,
                          const Environment& target) {
  const auto& rules = Catalogue::get().package(package);
  Findings findings;
  for (const auto& limit : rules.gpu_limits) {
    for (const auto& gpu : target.gpus) {
      const bool too_old = gpu.capability < limit.lowest;
      if ((!too_old && (limit.highest == 0 || gpu.capability <= limit.highest)) ||
          !limit.versions.allows(version)) {
        continue;
      }
      Finding finding{
          Code::gpu_arch, Severity::error,
          fmt::format("{}, so {} on {}", limit.reason,
                      too_old ? "no wheel of it will help" : "it will not run", gpu.str())};
      finding.final = too_old;
      if (too_old && !rules.alternative.empty()) {
        finding.fixes.push_back({rules.alternative});
      }
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

Findings judge_driver(uint64_t cuda_major, const Environment& target, const std::string& subject) {
  if (!target.driver.cuda || target.driver.error != 0 || cuda_major <= (*target.driver.cuda)[0]) {
    return {};
  }
  return {{Code::driver_too_old,
           Severity::error,
           fmt::format("{} is built for CUDA {}, and the {}", subject, cuda_major,
                       driver_in_words(target.driver)),
           {},
           {newer_driver(Version::of({cuda_major, 0}))}}};
}

Findings judge_torch_on_gpus(const Environment& target) {
  if (!target.torch || !target.torch->cuda) {
    return {};
  }
  const auto subject = "torch " + target.torch->version.str();
  auto findings = judge_driver((*target.torch->cuda)[0], target, subject);
  if (findings.empty()) {
    findings = judge_gpu_code(target.torch->gpu_code, target, subject);
  }
  std::erase_if(findings,
                [](const Finding& finding) { return finding.severity == Severity::note; });
  for (auto& finding : findings) {
    finding.final = true;
  }
  return findings;
}

std::string describe_served(const GpuCode& code, uint64_t cuda_major) {
  Strings parts;
  auto cuda = cuda_major > 0 ? std::optional(Version::of({cuda_major, 0})) : std::nullopt;
  std::map<int, int> oldest_of_major;
  std::optional<int> oldest_ptx;
  std::set<int> single_chips;
  for (const auto& group : code.groups) {
    for (const auto& image : group.images) {
      if (!image.ptx) {
        cuda = std::max(cuda, cuda_needed(image));
      }
      if (image.suffix == 'a') {
        single_chips.insert(image.architecture);
      } else if (image.ptx && image.suffix == 0) {
        oldest_ptx = std::min(oldest_ptx.value_or(image.architecture), image.architecture);
      } else if (auto [entry, is_new] =
                     oldest_of_major.emplace(image.architecture / 10, image.architecture);
                 !is_new) {
        entry->second = std::min(entry->second, image.architecture);
      }
    }
  }
  for (const int chip : single_chips) {
    oldest_of_major.emplace(chip / 10, -chip);
  }
  for (const auto& [major, oldest] : oldest_of_major) {
    parts.push_back(oldest < 0         ? fmt::format("sm_{}", -oldest)
                    : oldest % 10 == 0 ? fmt::format("sm_{}x", major)
                                       : fmt::format("sm_{} to sm_{}9", oldest, major));
  }
  if (oldest_ptx) {
    parts.push_back(fmt::format("any from sm_{} by compiling PTX", *oldest_ptx));
  }
  const uint64_t driver = cuda && !parts.empty() ? cuda_rules().driver_for(*cuda) : 0;
  return listed(parts, "and", 20) +
         (driver > 0 ? fmt::format(", with driver {} or later", driver) : "");
}

}  // namespace whlfit
