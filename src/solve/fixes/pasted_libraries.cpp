#include "whlfit/solve/fixes/pasted_libraries.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/known.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/fixes/trial.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_first_major_with_wheels = 11;

Strings nvidia_libraries_missed(const Problem& problem, const Knowledge& rules) {
  Strings names;
  for (const auto& evidence : problem.evidence()) {
    if (const auto* named = std::get_if<Named>(&evidence);
        named != nullptr && named->as == Named::As::not_found &&
        rules.cuda.library(named->text) != nullptr) {
      names.push_back(named->text);
    }
  }
  return names;
}

/// The machine's own, as far as the paste shows it.
std::optional<uint64_t> own_cuda_major(const Environment& target) {
  const auto cuda =
      target.torch && target.torch->cuda ? target.torch->cuda : target.pasted->some_cuda;
  return cuda ? std::optional((*cuda)[0]) : std::nullopt;
}

/// The package's builds for the other CUDA majors that the machine may have.
Actions builds_for_other_cuda(const std::string& package, const std::vector<uint64_t>& needed,
                              const Environment& target, const Knowledge& rules) {
  Actions fixes;
  const auto own = own_cuda_major(target);
  for (const auto& [major, line] : rules.package(package).builds_for_cuda) {
    const bool is_likely = own ? major == own : major > k_first_major_with_wheels;
    if (is_likely && !needed.empty() && !has(needed, major)) {
      fixes.emplace_back(build_for_cuda(package, major, rules));
    }
  }
  return those_that_hold(fixes, target, rules);
}

/// Only where the file's name differs by CUDA major, so that no copy of torch's is overwritten.
Actions add_nvidia_wheels(const Strings& names, const Environment& target, const Knowledge& rules) {
  ChangePackages change{.aim = ChangePackages::Aim::other_cuda_library};
  for (const auto& name : names) {
    const auto& library = *rules.cuda.library(name);
    const auto majors = library.majors(name);
    if (!majors.empty() && majors.back() >= k_first_major_with_wheels) {
      const auto own = own_cuda_major(target);
      const uint64_t likeliest = own.value_or(rules.cuda.build.usual_toolkit[0]);
      change.cuda_major = has(majors, likeliest) ? likeliest : majors.back();
      add_unique(change.requirements, rules.cuda.package_of(library, change.cuda_major));
    }
  }
  const bool are_there = std::ranges::all_of(change.requirements, [&](const std::string& name) {
    return target.package(name) != nullptr;
  });
  const bool torch_brings_them =
      target.torch && target.torch->cuda && (*target.torch->cuda)[0] == change.cuda_major;
  if (are_there || torch_brings_them) {
    return {SetVariable{SetVariable::Aim::nvidia_wheels_first}};
  }
  return {change};
}

LibraryFixes for_missing(const Strings& names, const PastedPackage& package,
                         const Environment& target, const Knowledge& rules) {
  const auto majors = rules.cuda.library(names[0])->majors(names[0]);
  const Action restore = restore_torchs_libraries(names[0], target, rules);
  // The first library of NVIDIA's that torch misses is seldom the runtime, which extensions miss.
  const bool is_torchs = package.name == k_torch || (package.name.empty() && majors.empty());
  if (is_torchs) {
    const Action first = SetVariable{SetVariable::Aim::nvidia_wheels_first};
    const bool has_torch = target.torch || package.name == k_torch;
    return {has_torch ? Actions{restore, first} : Actions{first, restore}};
  }
  // A module does not tell which of the distributions with CUDA in their names is installed.
  const auto family = rules.package(package.name + "-cuda").name.ends_with('*')
                          ? package.name + "-cuda"
                          : package.name;
  auto fixes = builds_for_other_cuda(family, majors, target, rules);
  const bool has_builds = !rules.package(family).builds_for_cuda.empty();
  const auto own = own_cuda_major(target);
  const auto wheels = add_nvidia_wheels(names, target, rules);
  // With the right CUDA at hand, the library is only out of the loader's sight.
  fixes.insert(own && has(majors, *own) ? fixes.begin() : fixes.end(), wheels.begin(),
               wheels.end());
  return {fixes, !has_builds && !majors.empty()};
}

LibraryFixes for_older(const OlderLibraryLoaded& cause, const PastedPackage& package,
                       const Environment& target, const Knowledge& rules) {
  const auto& library = *rules.cuda.library(cause.library);
  const Action first = SetVariable{SetVariable::Aim::nvidia_wheels_first};
  if (!package.name.empty() && package.name != k_torch) {
    return {{first, AskUser{AskUser::To::take_older_version, package.name}}};
  }
  const Action restore = restore_torchs_libraries(cause.library, target, rules);
  const auto copies = std::ranges::count_if(target.packages, [&](const Distribution& one) {
    return split_cuda_suffix(one.name).first == library.package;
  });
  if (!target.pasted && target.loader.library_path.empty()) {
    return {{restore}};  // Nothing else is in the loader's way.
  }
  // The builds for two CUDA majors write the same file, and torch finds its own by itself.
  const bool is_overwritten = library.sonames.empty() && (copies > 1 || package.name == k_torch);
  if (!is_overwritten && target.pasted && package.name == k_torch) {
    // The old copy may be on the library path or in place of torch's own, and this cures both.
    return {{ChangePackages{.aim = ChangePackages::Aim::torchs_libraries_first}}};
  }
  return {is_overwritten ? Actions{restore, first} : Actions{first, restore}};
}

}  // namespace

std::optional<LibraryFixes> fixes_for_nvidia_library(const Problem& problem,
                                                     const PastedPackage& package,
                                                     const Environment& target,
                                                     const Knowledge& rules) {
  if (!target.is_linux() || target.has_amd_gpu()) {
    return std::nullopt;
  }
  if (const auto* older = problem.as<OlderLibraryLoaded>();
      older != nullptr && rules.cuda.library(older->library) != nullptr) {
    return for_older(*older, package, target, rules);
  }
  const auto names = target.pasted ? nvidia_libraries_missed(problem, rules) : Strings();
  return names.empty() ? std::nullopt : std::optional(for_missing(names, package, target, rules));
}

}  // namespace whlfit
