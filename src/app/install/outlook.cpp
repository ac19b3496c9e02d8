#include "whlfit/app/install/outlook.hpp"

#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/halves.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/sharing.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/solve/holds.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// The facts of the staged packages, as those of wheels.
std::vector<WheelFacts> staged_facts(const Plan& plan, const InstallWork& work) {
  const auto& packages = plan.packages;
  const auto new_numpy =
      std::ranges::find(packages, k_numpy, [](const Incoming& one) { return one.change.name; });
  const auto numpy = new_numpy != packages.end() ? Version::parse(new_numpy->change.to)
                                                 : work.target().version_of(k_numpy);
  std::vector<WheelFacts> all(packages.size());
  parallel_for(packages.size(), worker_count(), [&](size_t index) {
    if (const auto* choice = packages[index].choice) {
      all[index] = choice->candidate.facts;
    } else {
      all[index] = read_installed(packages[index].staged, numpy, work.target(), work.rules());
      all[index].installed_in.clear();
    }
  });
  return all;
}

/// By its major version, so that a release candidate counts.
bool is_numpy_2(const Change& change) {
  const auto version = Version::parse(change.to);
  return change.name == k_numpy && version && (*version)[0] >= 2;
}

/// The pins of other packages are looked at apart, since only those that are met now count.
bool is_harm(const Problem& problem) {
  return problem.is<BreaksInstalled>() || problem.is<FailsBeside>() ||
         (problem.is_brought_by_wheel() &&
          weigh(problem, Purpose::choose).severity != Severity::note);
}

bool is_misfit(const Problem& problem) {
  constexpr std::array k_codes{Code::torch_mismatch, Code::torch_abi, Code::torch_not_cuda,
                               Code::numpy_abi};
  return problem.is_failure() && has(k_codes, problem.code());
}

std::optional<Harm> harm_to_torchs_files(const Plan& plan, const Environment& target) {
  const auto torch_needs = needed_by_torch(target);
  auto touched = plan.footprint.overwritten;
  append(touched, plan.footprint.hidden);
  for (const auto& shared : touched) {
    if (torch_needs.contains(shared.owner)) {
      return Harm{{OverwritesTorch{shared.package, shared.owner}, Certainty::certain},
                  shared.package};
    }
  }
  return std::nullopt;
}

}  // namespace

VersionConflict other_than(const Change& change) {
  return {"", change.name, Specifier::parse("!=" + change.to).value_or(Specifier())};
}

std::optional<Harm> judge_plan(Plan& plan, const InstallWork& work) {
  const auto& target = work.target();
  if (auto harm = harm_to_torchs_files(plan, target)) {
    return harm;
  }
  auto facts = staged_facts(plan, work);
  std::vector<Readable> readables;
  for (size_t index = 0; index < facts.size(); ++index) {
    readables.push_back(readable(facts[index], plan.packages[index].staged, work.job.judge));
  }
  auto assessment = assess_reading_on(readables, work.job.judge);
  if (auto harm = judge_halves(plan, facts, assessment, work)) {
    return harm;
  }

  const auto changes = plan.changes();
  const bool takes_numpy_2 = std::ranges::any_of(
      changes, [&](const Change& change) { return change.is_dependency && is_numpy_2(change); });
  for (size_t index = 0; index < plan.packages.size(); ++index) {
    const auto& change = plan.packages[index].change;
    auto& [problems, details, wanted] = assessment.wheels[index];
    for (const auto& problem : problems) {
      const auto as_error = problem.with(Certainty::certain);
      if (takes_numpy_2 && problem.code() == Code::numpy_abi &&
          (is_harm(problem) || problem.is<BuiltForNumpy1>())) {
        return Harm{as_error,
                    change.name,
                    {{change.name, std::string(k_numpy), compared_with("<", Version::of({2}))}}};
      }
      if (is_harm(problem)) {
        const Named culprit{Named::As::text, change.name + " " + change.to};
        return change.is_dependency
                   ? Harm{as_error.with({culprit}), change.name, other_than(change)}
                   : Harm{as_error, change.name};
      }
      if (change.is_dependency && is_misfit(problem)) {
        plan.doubted.insert(change.name);
      }
    }
    plan.foreseen[change.name] = problems;
    plan.details[change.name] = std::move(details);
    if (const auto* installed = target.package(change.name);
        installed != nullptr && installed->installer == "conda" &&
        is_under(real_path(installed->site), work.destination.data)) {
      plan.problems.emplace_back(ReplacesCondaPackage{change.name}, Certainty::remark);
    }
  }
  auto all_shared = plan.footprint.overwritten;
  append(all_shared, shared_among(plan.packages, work.rules()));
  for (const auto& shared : all_shared) {
    plan.problems.emplace_back(shared, Certainty::possible);
  }
  return std::nullopt;
}

void settle_notes(ResolveReport& report, const Plan& plan, bool is_dry_run) {
  const auto is_met_pin = [&](const Finding& finding) {
    const auto* pin = finding.problem.as<PinBroken>();
    const auto* package = pin != nullptr ? plan.package(pin->package) : nullptr;
    const auto version = package != nullptr ? Version::parse(package->change.to) : std::nullopt;
    return version && (pin->allowed.allows(*version) ||
                       (pin->is_of_wheel && plan.package(pin->user) != nullptr));
  };
  const auto* numpy = plan.package(std::string(k_numpy));
  const auto is_spared_numpy_2 = [&](const Finding& finding) {
    return finding.problem.is<BuiltForNumpy1>() && numpy != nullptr && !is_numpy_2(numpy->change);
  };
  const auto awaits = [](const Finding& finding) { return finding.problem.is<AwaitsDependency>(); };
  for (auto& result : report.results) {
    std::erase_if(result.findings, is_met_pin);
    std::erase_if(result.findings, is_spared_numpy_2);
    const auto found = result.chosen ? plan.foreseen.find(result.chosen->candidate.file().name)
                                     : plan.foreseen.end();
    if (found == plan.foreseen.end() || has_cause<AwaitsDependency>(found->second)) {
      continue;
    }
    const bool was_waiting = std::erase_if(result.findings, awaits) > 0;
    if (was_waiting && is_dry_run) {
      auto failures = found->second;
      std::erase_if(failures, [](const Problem& problem) { return !problem.is_failure(); });
      append(result.findings, weigh_all(failures, Purpose::choose));
      put_in_order(result.findings);
    }
  }
}

}  // namespace whlfit
