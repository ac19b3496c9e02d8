#include "whlfit/app/explain_installed.hpp"

#include "whlfit/app/reading_on.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/reading.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <variant>

namespace whlfit {
namespace {

/// Whether the judge would see this fault if the package still had it.
bool shows_in_files(const Problem& problem, const ReportedFailure& failure, const WheelFacts& facts,
                    const WheelAssessment& assessment, const Judge& judge) {
  const auto code = problem.code();
  if (has(std::array{Code::torch_mismatch, Code::torch_abi, Code::glibc_too_old,
                     Code::torch_replaced},
          code)) {
    // A name that Python code misses leaves no trace in a library.
    return !problem.is<KnownError>() ||
           (assessment.details.builds_on_torch && !facts.binary_list().empty());
  }
  // The driver's libraries are excused, and a container may be started with other files or
  // variables.
  if (judge.target().image || judge.rules().cuda.is_driver_library(failure.library)) {
    return false;
  }
  if (facts.name() == k_torch && !failure.file.empty() && !problem.is<KnownError>()) {
    return true;
  }
  // One that is opened by hand is not seen.
  const auto needs_it = [&](const Binary& binary) {
    return has(binary.needed_names(), failure.library);
  };
  return code == Code::library_missing && !failure.library.empty() &&
         std::ranges::any_of(facts.binary_list(), needs_it);
}

bool replaces_package(const Finding& finding) {
  return is_cured_by_another_wheel(finding) ||
         std::ranges::any_of(finding.fixes, [](const Action& action) {
           return std::holds_alternative<FindWheel>(action);
         });
}

void add_waiting(Findings& findings, Findings seen) {
  const bool is_replaced = std::ranges::any_of(findings, replaces_package);
  for (auto& finding : seen) {
    const auto is_same = [&](const Finding& other) {
      return other.problem.code() == finding.problem.code();
    };
    // The loader stops at the first library that it misses, and the files show them all.
    if (const auto same = std::ranges::find_if(findings, is_same);
        same != findings.end() && same->problem.is<LibraryNotFound>() &&
        finding.problem.is<LibraryNotFound>()) {
      const auto& all = *same->problem.as<LibraryNotFound>();
      const auto& more = *finding.problem.as<LibraryNotFound>();
      if (more.name == all.name || has(more.others, all.name)) {
        same->problem = finding.problem.with(Certainty::observed);
      }
    }
    if (finding.weight.severity == Severity::error && !finding.problem.is<BuiltOnFailingTorch>() &&
        std::ranges::none_of(findings, is_same) &&
        !(is_replaced && is_cured_by_another_wheel(finding))) {
      finding.place = Finding::Place::comes_next;
      findings.push_back(std::move(finding));
    }
  }
}

}  // namespace

bool compare_with_installed(Findings& findings, const Trouble& trouble, const Environment& target,
                            const Knowledge& rules) {
  const auto* package = target.package(trouble.story.name);
  if (!target.shows_packages() || !trouble.story.is_installed || package == nullptr ||
      findings.empty()) {
    return true;
  }
  const Judge judge(target, rules);
  try {
    auto facts = read_installed(*package, target.version_of(k_numpy), target, rules);
    const auto assessment = assess_reading_on({readable(facts, *package, judge)}, judge);
    const auto& own = assessment.wheels[0];
    auto seen = findings_for(own.problems, Purpose::examine, target, rules);
    const auto& pasted = findings[0].problem;
    // A fault in a module that the main import leaves alone is only a note.
    if (verdict_of(seen) == Verdict::fits && !has_code(own.problems, pasted.code()) &&
        !has_failure(assessment.environment) &&
        shows_in_files(pasted, trouble.package.reported[0], facts, own, judge)) {
      findings = weigh_all(
          {{ErrorIsPast{pasted.code(), package->name, package->version}, Certainty::remark}},
          Purpose::explain);
      return false;
    }
    // Windows names neither the DLL nor the function, so what the files show comes first.
    if (pasted.code() == Code::windows_dll) {
      auto causes = findings_for(assessment.environment, Purpose::examine, target, rules);
      append(causes, seen);
      std::erase_if(causes, [](const Finding& one) {
        return one.weight.severity != Severity::error || one.problem.is<BuiltOnFailingTorch>();
      });
      if (!causes.empty()) {
        offer_another_wheel(causes, findings[0].fixes);
        findings = std::move(causes);
        return true;
      }
    }
    // torch's own are among the environment's.
    add_waiting(findings, package->name == k_torch ? Findings() : std::move(seen));
  } catch (const Error&) {
    return true;  // The paste's error stands, and doctor names the damage.
  }
  return true;
}

}  // namespace whlfit
