#include "whlfit/judge/checks/cuda_packages.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/startup.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// torch's pins on NVIDIA's wheels, some of which it makes through the toolkit package's extras.
std::vector<Requirement> cuda_requirements(const Environment& target, const Knowledge& rules) {
  const auto* torch = target.package(k_torch);
  const auto* toolkit = target.package(rules.cuda.toolkit_package);
  std::vector<Requirement> result;
  for (const auto& requirement :
       applicable(torch != nullptr ? torch->requires_dist : Strings(), target.markers())) {
    if (rules.cuda.is_package(requirement.name)) {
      result.push_back(requirement);
    }
    if (toolkit == nullptr || requirement.name != toolkit->name) {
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

Problems judge_pins(const std::vector<Requirement>& wanted, const Environment& target) {
  Strings pins;
  std::vector<Evidence> evidence;
  for (const auto& requirement : wanted) {
    const auto have = target.version_of(requirement.name);
    if (!(have && requirement.specifier.allows(*have)) && !has(pins, requirement.str())) {
      pins.push_back(requirement.str());
      evidence.emplace_back(BrokenPin{requirement.str(), have});
    }
  }
  return pins.empty() ? Problems()
                      : Problems{{CudaPackagesDiffer{pins}, Certainty::possible, evidence}};
}

Problems judge_second_major(const std::vector<Requirement>& wanted, const Environment& target,
                            const Knowledge& rules) {
  SecondCudaMajor second;
  for (const auto& package : target.packages) {
    if (!rules.cuda.is_package(package.name) ||
        std::ranges::find(wanted, package.name, &Requirement::name) != wanted.end()) {
      continue;
    }
    const auto stem = split_cuda_suffix(package.name).first;
    for (const auto& requirement : wanted) {
      if (split_cuda_suffix(requirement.name).first != stem) {
        continue;
      }
      add_unique(second.others, package.name);
      add_unique(second.pins, requirement.str());
      // cuDNN and NCCL keep their file names across CUDA majors, so their wheels overwrite each
      // other.
      const auto known = std::ranges::find(rules.cuda.libraries, stem, &CudaLibrary::package);
      second.overwrite =
          second.overwrite || (known != rules.cuda.libraries.end() && known->sonames.empty());
    }
  }
  return second.others.empty()
             ? Problems()
             : Problems{{second, second.overwrite ? Certainty::possible : Certainty::remark}};
}

/// The first of the parts beside `own` that would be found somewhere else when it is opened by
/// name.
Problems judge_parts(const std::string& own, const CudaLibrary& library, const LoadedObject& loaded,
                     const Process& process) {
  for (const auto& part : process.store().list(dir_name(own))) {
    if (!part.starts_with(library.name + "_") || process.loaded(part) != nullptr) {
      continue;
    }
    const auto path = join_path(dir_name(own), part);
    if (const auto step = process.find(part, loaded);
        step && step->found != process.store().open(path)) {
      return {{LibraryShadowed{normal_path(step->path), step->rule, path}, Certainty::possible}};
    }
  }
  return {};
}

/// Another copy of a CUDA library may link, but torch was tested only with the one in NVIDIA's
/// wheel.
Problems judge_other_copies(const Process& process, const Torch& torch, const Knowledge& rules) {
  Problems problems;
  for (const auto& own : torch.rescue_preloads) {
    const auto* loaded = process.loaded(std::string(base_name(own)));
    const auto own_library = process.store().open(own);
    if (loaded == nullptr || !own_library) {
      continue;
    }
    const auto* known = rules.cuda.library(loaded->name());
    if (loaded->library != own_library) {
      // In layered environments an upper copy comes first on sys.path, and torch finds its own.
      if (is_under(normal_path(loaded->path), rules.cuda.folder_in(dir_name(torch.folder)))) {
        continue;
      }
      const bool matters = known != nullptr && known->must_match_torch;
      problems.emplace_back(LibraryShadowed{normal_path(loaded->path), loaded->found_by, own},
                            matters ? Certainty::possible : Certainty::remark);
    } else if (known != nullptr && known->opens_parts) {
      append(problems, judge_parts(own, *known, *loaded, process));
    }
  }
  return problems;
}

}  // namespace

Problems judge_cuda_packages(const Startup& startup, const Environment& target,
                             const Knowledge& rules) {
  // With two torches, there is no telling whose these packages are.
  if (!target.torch || !target.torch->cuda || target.torch->described ||
      !target.torch->hidden.empty()) {
    return {};
  }
  const auto wanted = cuda_requirements(target, rules);
  auto problems = judge_pins(wanted, target);
  append(problems, judge_second_major(wanted, target, rules));
  if (!startup.torch_result.fails()) {
    append(problems, judge_other_copies(startup.with_torch, *target.torch, rules));
  }
  return about(Subject::torch_packages, problems);
}

}  // namespace whlfit
