// The reports about a whole project or environment: check PROJECT, lock, and a move.

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_most_named = 12;

bool is_worth_showing(const Findings& findings, const Sheet& sheet) {
  // The summary names those that only share torch's fault.
  const bool has_own =
      !findings.empty() && (sheet.verbose() || !findings[0].problem.is<BuiltOnFailingTorch>());
  return has_own && (verdict_of(findings) != Verdict::fits || sheet.verbose());
}

/// Without the notes that every healthy wheel has.
Findings to_show(Findings findings, const Sheet& sheet) {
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.weight.severity == Severity::note && !sheet.verbose() &&
           !finding.problem.is<ThirdParty>();
  });
  return findings;
}

void show_builds(const std::map<std::string, BuildKind>& built, const Sheet& sheet) {
  Strings parts;
  for (const auto& [kind, words] : {std::pair{BuildKind::cuda, "for CUDA, up to an hour each"},
                                    {BuildKind::native, "with a compiler"},
                                    {BuildKind::unknown, "not known how"},
                                    {BuildKind::python, "quickly, with no compiler"}}) {
    Strings names;
    for (const auto& [name, its_kind] : built) {
      append(names, its_kind == kind ? Strings{name} : Strings());
    }
    append(parts, names.empty()
                      ? Strings()
                      : Strings{fmt::format("{} ({})", listed(names, "and", k_most_named), words)});
  }
  sheet.fact("builds", parts.empty() ? "nothing" : join(parts, "; "));
}

void show_summary(const ProjectReport& report, const Sheet& sheet) {
  std::map<Verdict, Strings> names;
  for (const auto& wheel : report.wheels) {
    names[verdict_of(wheel.findings)].push_back(wheel.name);
  }
  append(names[Verdict::incompatible], names[Verdict::none]);
  if (verdict_of(report.findings) == Verdict::incompatible) {
    add_unique(names[Verdict::incompatible], k_torch);
  }
  sheet.fact("will fail", names[Verdict::incompatible].empty()
                              ? "nothing"
                              : listed(names[Verdict::incompatible], "and", k_most_named));
  sheet.fact("not known", names[Verdict::unknown].empty()
                              ? ""
                              : listed(names[Verdict::unknown], "and", k_most_named));
  show_builds(report.built, sheet);
  if (const auto& change = report.torch_change) {
    sheet.fact("torch", fmt::format("{} will be replaced by {}", change->from, change->to));
  }
  if (report.serves) {
    sheet.served_together(*report.serves);
  }
}

}  // namespace

void show(const ProjectReport& report, const Screen& screen) {
  const Sheet sheet{screen.answer, {report.target, screen.rules}, screen.detail};
  const auto verdict = verdict_of(report);
  if (sheet.quiet() && verdict == Verdict::fits) {
    return;
  }
  sheet.verdict(verdict, report.wheels.empty()
                             ? report.path
                             : fmt::format("{}, with {}", report.path,
                                           counted(report.wheels.size(), "package")));
  sheet.findings(report.findings, 2);
  for (const auto& wheel : report.wheels) {
    if (is_worth_showing(wheel.findings, sheet)) {
      sheet.page.line(wheel.name.empty() ? wheel.location : trim(wheel.name + " " + wheel.version),
                      2, Style::bold);
      sheet.findings(to_show(wheel.findings, sheet), 4);
    }
  }
  if (sheet.quiet()) {
    return;
  }
  if (verdict == Verdict::incompatible &&
      std::ranges::none_of(report.findings, &Problem::is<PythonRuledOut>, &Finding::problem)) {
    sheet.fix("fix: ",
              {"`whlfit lock`, with the same options, finds a set that works or the smallest "
               "change that would help."},
              0);
  }
  sheet.page.line();
  if (!report.wheels.empty()) {
    show_summary(report, sheet);
  }
  sheet.target(report.not_checked);
}

void show(const LockReport& report, const Screen& screen) {
  const Sheet sheet{screen.remarks, {report.target, screen.rules}, screen.detail};
  const auto verdict = verdict_of(report);
  if (!sheet.quiet() || verdict != Verdict::fits) {
    sheet.verdict(verdict, verdict <= Verdict::risky
                               ? "a set of " + counted(report.packages.size(), "package")
                               : "no lock was written");
  }
  sheet.findings(report.findings, 2);
  for (size_t index = 0; index < report.results.size(); ++index) {
    const auto& result = report.results[index];
    const auto findings = to_show(result.findings, sheet);
    if (!findings.empty() || (index < report.chosen_count && !sheet.quiet())) {
      sheet.page.line(
          result.chosen ? result.chosen->candidate.file().file_name : result.requirement, 2,
          Style::bold);
      sheet.findings(findings, 4);
    }
  }
  if (!sheet.quiet() && !report.packages.empty()) {
    std::map<std::string, BuildKind> built;
    for (const auto& package : report.packages | std::views::filter(&LockedPackage::is_built)) {
      built[package.name.empty() ? package.sources.url : package.name] = package.build.kind;
    }
    show_builds(built, sheet);
  }
  if (!sheet.quiet() && report.serves) {
    sheet.served_together(*report.serves);
  }
  sheet.target(not_checked(report));
}

void show_move(const InstallReport& report, const Screen& screen) {
  const Sheet sheet{screen.remarks, {report.target, screen.rules}, screen.detail};
  if (!sheet.quiet() || verdict_of(report) != Verdict::fits) {
    sheet.verdict(verdict_of(report), (report.plan ? "the plan for " : "changed ") +
                                          counted(report.changes.size(), "package"));
  }
  auto findings = report.findings;
  // These were shown with the choice.
  std::erase_if(findings, [](const Finding& finding) {
    return finding.problem.is<OtherWay>() || finding.problem.is<TorchHeldBack>();
  });
  sheet.findings(findings, 2);
  for (const auto& result : report.results) {
    if (const auto own = to_show(result.findings, sheet); !own.empty()) {
      sheet.page.line(result.chosen.value().candidate.file().file_name, 2, Style::bold);
      sheet.findings(own, 4);
    }
  }
  sheet.target(not_checked(report));
}

void show_choice(const ResolveReport& report, const Screen& screen) {
  const Sheet sheet{screen.remarks, {report.target, screen.rules}, screen.detail};
  sheet.page.line("These go together:");
  for (const auto& result : report.results) {
    const auto& file = result.chosen.value().candidate.file();
    const auto* old = report.target.package(file.name);
    sheet.page.line(fmt::format("{} {}{}", file.name, old == nullptr ? "" : old->version + " -> ",
                                file.version.str()),
                    2);
  }
  sheet.findings(report.findings, 0);
}

}  // namespace whlfit
