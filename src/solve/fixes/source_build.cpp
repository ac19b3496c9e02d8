#include "whlfit/solve/fixes/source_build.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/checks/toolchain.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/packages.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/pip_choice.hpp"
#include "whlfit/solve/supply.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_usual_jobs = 2;

/// An unknown version is taken to be the newest.
bool can_build(const PackageRules& package, const std::optional<Version>& version,
               const Environment& target, const Knowledge& rules) {
  const auto rules_out = [&](const PackageRules::GpuLimit& limit) {
    return (version ? limit.versions.allows(*version) : limit.versions.is_open_ended()) &&
           std::ranges::any_of(target.gpu_list(), [&](const Gpu& gpu) {
             return gpu.capability < limit.lowest ||
                    (limit.highest != 0 && gpu.capability > limit.highest);
           });
  };
  if (std::ranges::any_of(package.build.gpus, rules_out) ||
      has_failure(judge_gpu_limits(package.name, version, target, rules))) {
    return false;
  }
  if (!version || package.torch_for.empty() || !target.torch) {
    return true;
  }
  const auto pin = package.torch_for.find(*version);
  return pin == package.torch_for.end() ? *version > package.torch_for.rbegin()->first
                                        : pin->second.allows(target.torch->version.without_local());
}

/// A project may have stopped publishing sources long ago, and have only wheels since.
bool is_left_behind(const ListedSources& sources, const ProjectListing& listing,
                    const std::string& name) {
  return std::ranges::any_of(wheels_in(listing.files, name), [&](const ListedWheel& wheel) {
    return wheel.file->from_default_index && !wheel.version.is_prerelease() &&
           wheel.version.minor() > sources.version.minor();
  });
}

/// Narrows the requirement to the archive that is to be built. Null where none would do.
const ListedSources* choose_archive(Requirement& requirement, const ProjectListing& listing,
                                    const Environment& target, const Knowledge& rules) {
  const auto& package = rules.package(requirement.name);
  const auto* newest = what_pip_would_build(listing, requirement, target);
  if (newest == nullptr || package.impostor ||
      (requirement.specifier.empty() && is_left_behind(*newest, listing, requirement.name))) {
    return nullptr;
  }
  auto narrowed = requirement;
  const auto* sources = newest;
  while (sources != nullptr && !can_build(package, sources->version, target, rules)) {
    narrowed.specifier.add(Specifier::parse("!=" + sources->version.str()).value());
    sources = what_pip_would_build(listing, narrowed, target);
  }
  if (sources != nullptr && sources != newest) {
    requirement.specifier = Specifier::parse("==" + sources->version.str()).value();
  }
  return sources;
}

bool find_sources(BuildFromSource& build, const ProjectListing& listing, Supply& supply,
                  const Environment& target, const Knowledge& rules) {
  auto& requirement = build.requirement;
  const auto& package = rules.package(requirement.name);
  const auto* sources = choose_archive(requirement, listing, target, rules);
  // The default index may have only an earlier, lesser package of that name.
  if (sources != nullptr && sources->is_found_by_name && !package.build.from.empty()) {
    sources = nullptr;
  }
  build.is_listed = sources != nullptr;
  if (sources == nullptr) {
    requirement.url = package.build.from;
    // The rules stand in for an index that was not asked, and not for one that lacks the version.
    const bool has_sources =
        !requirement.url.empty() || (package.build.is_on_index && listing.source_archives.empty());
    return has_sources && can_build(package, requirement.specifier.pinned(), target, rules);
  }
  if (!sources->is_found_by_name) {
    requirement.url = with_sha256(sources->file.url, sources->file.sha256);
  }
  if (build.takes != BuildTime::unknown) {
    return true;
  }
  const auto facts = supply.read_sources(sources->file);
  // What failed in a paste was compiled, so this is a stranger's package of the same name.
  if (target.pasted && build.against_torch && facts.kind == BuildKind::python) {
    return false;
  }
  constexpr std::array k_times{BuildTime::unknown, BuildTime::seconds, BuildTime::minutes,
                               BuildTime::hour};
  build.takes = k_times.at(static_cast<size_t>(facts.kind));
  build.against_torch = build.against_torch || facts.imports_torch;
  return !target.torch ||
         std::ranges::all_of(
             target.requirements_on(k_torch, facts.requires_dist.value_or(Strings())),
             [&](const Requirement& pin) { return pin.specifier.allows(target.torch->version); });
}

/// What gets round the obstacles: another toolkit or compiler that is there, or else a fetched one.
BuildTools tools_past(const Problems& obstacles, const Toolchain& toolchain,
                      const Knowledge& rules) {
  using What = BuildObstacle::What;
  BuildTools tools{.conda = toolchain.conda};
  for (const auto& problem : obstacles) {
    const auto& obstacle = *problem.as<BuildObstacle>();
    if (obstacle.code == Code::build_toolkit) {
      const auto there = toolchain.other_toolkits.find(obstacle.cuda);
      tools.cuda = obstacle.cuda;
      tools.fetches_toolkit = there == toolchain.other_toolkits.end();
      tools.cuda_home = tools.fetches_toolkit ? "" : there->second;
    } else if (obstacle.what == What::no_compiler) {
      tools.gcc = rules.cuda.build.usual_gcc;
      tools.fetches_gcc = true;
    } else if (obstacle.what == What::compiler_too_new) {
      const auto after = std::ranges::upper_bound(toolchain.other_gccs, obstacle.limit);
      tools.fetches_gcc = after == toolchain.other_gccs.begin();
      tools.gcc = tools.fetches_gcc ? obstacle.limit : *std::prev(after);
    }
  }
  return tools;
}

bool toolkit_knows_gpus(const Environment& target, const Knowledge& rules) {
  return std::ranges::all_of(target.gpu_list(), [&](const Gpu& gpu) {
    return !target.torch || !target.torch->cuda ||
           architecture_to_build(gpu.capability, *target.torch->cuda, rules);
  });
}

std::vector<int> architectures_to_build(const Environment& target, const Knowledge& rules) {
  const auto cuda =
      target.torch && target.torch->cuda ? *target.torch->cuda : rules.cuda.toolkits.back().cuda;
  std::vector<int> wanted;
  std::ranges::transform(target.gpu_list(), std::back_inserter(wanted), &Gpu::capability);
  // Where no GPU is in sight, as in `docker build`, torch's builder stops unless some are named.
  if (wanted.empty() && !target.pasted) {
    wanted = rules.cuda.build.architectures;
  }
  std::vector<int> architectures;
  for (const int capability : wanted) {
    if (const auto architecture = architecture_to_build(capability, cuda, rules)) {
      add_unique(architectures, *architecture);
    }
  }
  return architectures;
}

}  // namespace

bool is_known_to_build_on_torch(const std::string& name, const Knowledge& rules) {
  const auto& package = rules.package(name);
  return !package.build.without_torch &&
         (package.needs_cuda || package.follows_torch || package.source_only ||
          package.build.has_known_sources() || rules.is_published_elsewhere(name));
}

BuildTools fetched_toolkit(const Environment& target, const Knowledge& rules) {
  BuildTools tools{.fetches_toolkit = true};
  if (target.pasted) {
    tools.cuda = target.pasted->torch_cuda;
  } else if (target.torch) {
    tools.cuda = target.torch->cuda;
  }
  const auto* known = tools.cuda ? rules.cuda.toolkit(*tools.cuda) : nullptr;
  const auto gcc = target.pasted ? target.pasted->gcc : std::nullopt;
  if (known != nullptr && known->gcc != 0 && gcc && (*gcc)[0] > known->gcc) {
    tools.gcc = known->gcc;
    tools.fetches_gcc = true;
  }
  return tools;
}

BuildPlan plan_source_build(BuildFromSource wanted, const ProjectListing& listing, Supply& supply,
                            const Environment& target, const Knowledge& rules) {
  auto& build = wanted;
  const auto& package = rules.package(build.requirement.name);
  build.start = BuildFromSource::Start::by_this_command;
  build.takes = package.build.takes;
  build.against_torch = build.against_torch && !package.build.without_torch;
  const bool lacks_cuda = target.has_amd_gpu() || (target.torch && target.torch->lacks_cuda());
  // Sources that set limits on NVIDIA's GPUs are CUDA's.
  if (!target.is_linux() || (lacks_cuda && (package.needs_cuda || !package.build.gpus.empty())) ||
      !find_sources(build, listing, supply, target, rules) ||
      (build.against_torch && !toolkit_knows_gpus(target, rules))) {
    return {};
  }
  append(build.helpers, package.build.helpers);
  if (build.takes == BuildTime::seconds) {
    return {std::move(build)};
  }
  const bool for_cuda =
      !lacks_cuda && (build.against_torch || target.is_meant_for_gpu() || target.pasted);
  if (for_cuda) {
    const bool has_own = !package.build.variables.empty() || !build.against_torch;
    append(build.variables, has_own ? package.build.variables : rules.cuda.build.variables);
  }
  if (!build.against_torch) {
    return {std::move(build)};
  }
  build.gpus = for_cuda ? architectures_to_build(target, rules) : std::vector<int>();
  if (!target.is_at_hand()) {
    build.jobs = build.jobs == 0 ? k_usual_jobs : build.jobs;
    return {std::move(build)};
  }
  const auto toolchain = supply.toolchain(*target.python);
  auto obstacles = judge_toolchain(toolchain, package.name, target, rules);
  if (has_code(obstacles, Code::build_memory)) {
    return {std::nullopt, std::move(obstacles)};
  }
  build.jobs = build.jobs == 0 ? jobs_that_fit(toolchain, package) : build.jobs;
  build.tools = tools_past(obstacles, toolchain, rules);
  return {std::move(build), std::move(obstacles)};
}

}  // namespace whlfit
