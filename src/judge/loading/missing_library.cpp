#include "whlfit/judge/loading/missing_library.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/loading/dependencies.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch_history.hpp"
#include "whlfit/rules/windows.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

Problem explain_torch_library(const std::string& name, const Environment& target,
                              const Knowledge& rules) {
  const auto have = target.torch_build();
  const auto accelerator = rules.torch.accelerator_of(name);
  const bool for_cuda = accelerator == Accelerator::cuda;
  if (for_cuda && have && have->lacks_cuda()) {
    return {NeedsCudaTorch{have}, Certainty::certain};
  }
  if (!for_cuda && accelerator != Accelerator::unknown) {
    return {OtherAccelerator{accelerator, have}, Certainty::certain};
  }
  const auto& history = rules.history(target.system);
  const auto releases = releases_of(history.builds_with({}, {name}));
  if (!releases.empty() && releases.size() < history.releases().size()) {
    return {OtherTorchRelease{releases, have}, Certainty::certain};
  }
  if (for_cuda) {
    return {NeedsCudaTorch{have}, Certainty::certain};
  }
  return {TorchNotImported{name}, Certainty::certain};
}

/// A lone module, or one under `try`, may be only a faster way.
bool most_modules_fail(std::span<const LibraryResult> libraries, const WheelFacts& facts) {
  const auto failing = std::ranges::count_if(libraries, [&](const LibraryResult& one) {
    return one.is_module && one.loads == false && facts.code &&
           reach_in(facts.code->imported, one.path) != Reach::guarded;
  });
  return failing > 1 && 2 * failing > std::ranges::count_if(libraries, &LibraryResult::is_module);
}

/// The requirement whose absence a problem comes of, or nothing.
std::string unmet_requirement_of(const Problem& problem) {
  const auto* library = problem.as<LibraryNotFound>();
  const auto* dependency = problem.as<DependencyMissing>();
  if (library != nullptr) {
    return library->comes_with;
  }
  return dependency != nullptr ? dependency->requirement : "";
}

Problem with_parts_of(const Problem& problem, const Problem& other) {
  std::vector<Evidence> evidence(problem.evidence().begin(), problem.evidence().end());
  for (auto& one : evidence) {
    for (const auto& more : other.evidence()) {
      if (std::holds_alternative<InParts>(one) && std::holds_alternative<InParts>(more)) {
        append(std::get<InParts>(one).names, std::get<InParts>(more).names);
      }
    }
  }
  return problem.with_only(evidence);
}

/// An absent package is one cause, however much of it is missed. The surest problem speaks for it.
Problems one_for_each_requirement(Problems problems) {
  std::ranges::stable_sort(problems, {}, &Problem::certainty);
  Problems kept;
  for (const auto& problem : problems) {
    const auto requirement = unmet_requirement_of(problem);
    const auto same = requirement.empty()
                          ? kept.end()
                          : std::ranges::find(kept, requirement, unmet_requirement_of);
    if (same == kept.end()) {
      kept.push_back(problem);
    } else {
      *same = with_parts_of(*same, problem);
    }
  }
  return kept;
}

}  // namespace

Problem explain_missing_library(const std::string& name, const Environment& target,
                                const Knowledge& rules) {
  if (rules.torch.is_library(name)) {
    return explain_torch_library(name, target, rules);
  }
  if (const auto* known = rules.cuda.library(name)) {
    const auto majors = known->majors(name);
    const auto cuda = target.torch ? target.torch->cuda : std::nullopt;
    if (!majors.empty() && !(cuda && has(majors, (*cuda)[0]))) {
      return {OtherCudaMajor{majors.back(), cuda, majors.size() > 1 ? majors.front() : 0},
              Certainty::certain};
    }
  }
  if (const auto major =
          rules.rocm.other_major_of(name, target.torch ? target.torch->rocm() : std::nullopt);
      major && target.has_amd_gpu()) {
    return {OtherRocmMajor{*major, *target.torch}, Certainty::certain};
  }
  if (name.starts_with("libpython3") || is_python_dll(name)) {
    return {PythonLibraryMissing{name}, Certainty::certain};
  }
  // Installing the runtime would not help, since it must be loaded first.
  if (matches_any(name, rules.system.sanitizer_libraries)) {
    return {LibraryRefused{LibraryRefused::Reason::sanitizer, name}, Certainty::certain};
  }
  return {LibraryNotFound{name}, Certainty::certain};
}

Problems tell_lost_from_absent(const Problems& problems, const Strings& lost,
                               const std::string& package) {
  Problems told;
  for (const auto& problem : problems) {
    const auto* missing = problem.as<LibraryNotFound>();
    if (missing == nullptr || lost.empty()) {
      told.push_back(problem);
      continue;
    }
    Strings names{missing->name};
    append(names, missing->others);
    std::map<std::string, Strings> by_owner;
    for (const auto& name : names) {
      const bool is_lost = std::ranges::any_of(lost, [&](const std::string& path) {
        return library_key(base_name(path)) == library_key(name);
      });
      by_owner[is_lost ? package : ""].push_back(name);
    }
    for (const auto& [owner, group] : by_owner) {
      // The search that it shows, and any copy, are the first one's.
      const bool is_first = group[0] == missing->name;
      std::vector<Evidence> evidence;
      std::ranges::copy_if(problem.evidence(), std::back_inserter(evidence), [&](const auto& one) {
        return is_first || std::holds_alternative<InParts>(one);
      });
      const auto copy_at = is_first && owner.empty() ? missing->copy_at : "";
      told.emplace_back(LibraryNotFound{group[0], copy_at, {group.begin() + 1, group.end()}, owner},
                        problem.certainty(), evidence);
    }
  }
  return told;
}

Problems blame_unmet_dependencies(Problems problems, std::span<const LibraryResult> libraries,
                                  const WheelFacts& facts, const Environment& target,
                                  const Knowledge& rules) {
  std::vector<Requirement> lenders;
  for (auto& problem : problems) {
    const auto* missing = problem.as<LibraryNotFound>();
    const auto lender = missing != nullptr && missing->lost_by.empty() && missing->copy_at.empty()
                            ? unmet_lender_of(missing->name, facts, target, rules)
                            : std::nullopt;
    if (lender) {
      auto cause = *missing;
      cause.comes_with = lender->str();
      // Such as PyQt5 without its Qt: the bare import works, and nothing else.
      const bool is_of_no_use = problem.certainty() == Certainty::possible &&
                                target.package(lender->name) == nullptr &&
                                most_modules_fail(libraries, facts);
      problem = {cause,
                 is_of_no_use ? Certainty::certain : problem.certainty(),
                 {problem.evidence().begin(), problem.evidence().end()}};
      if (problem.certainty() <= Certainty::possible) {
        lenders.push_back(*lender);
      }
    }
  }
  Strings blamed;
  // A library says more than that a part is absent.
  const auto blame = [&](const Requirement& lender) {
    blamed.push_back(lender.name);
    std::erase_if(problems, [&](const Problem& problem) {
      const auto* part = problem.as<DependencyMissing>();
      return part != nullptr && part->requirement == lender.str() && part->module.empty();
    });
  };
  std::ranges::for_each(lenders, blame);
  // A library that nothing is seen to use is needed all the same, where its supplier is required.
  std::set<std::string> names;
  for (const auto& library : libraries) {
    names.insert(library.missing_libraries.begin(), library.missing_libraries.end());
  }
  for (const auto& name : names) {
    const auto lender = unmet_lender_of(name, facts, target, rules);
    if (lender && target.package(lender->name) == nullptr && !has(blamed, lender->name)) {
      blame(*lender);
      problems.emplace_back(DependencyMissing{lender->str(), "", name}, Certainty::possible);
    }
  }
  return lenders.empty() ? problems : one_for_each_requirement(std::move(problems));
}

Problem explain_missing_glibc(const Strings& version_names, const Knowledge& rules) {
  const auto newest = rules.system.newest(version_names);
  return {GlibcTooOld{newest, rules.system.glibc_release(newest)}, Certainty::certain};
}

}  // namespace whlfit
