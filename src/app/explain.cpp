#include "whlfit/app/explain.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/paste/excerpt.hpp"
#include "whlfit/gather/paste/reading.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/reported.hpp"
#include "whlfit/judge/checks/reported_symbol.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/fixes/for_paste.hpp"
#include "whlfit/solve/resolver.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {
namespace {

std::string read_input(const std::string& input, const Knowledge& rules) {
  Excerpt excerpt(paste_anchors(rules));
  if (contains(input, " ") && contains(input, ":") && !is_file(input)) {
    excerpt.add(input);
  } else {
    stream_file(input, [&](std::string_view piece) { excerpt.add(piece); });
  }
  return excerpt.finish();
}

/// Nothing unless the paste is known to come from a target that can be looked at.
std::optional<Environment> local_target(const std::string& text, const TargetOptions& options,
                                        const Knowledge& rules) {
  if (!options.python.empty() || !options.profile.empty()) {
    return gather_target(options, rules);
  }
  if (!contains(text, "-packages/")) {
    return std::nullopt;
  }
  try {
    auto target = gather_target(options, rules);
    return is_from(text, target, rules) ? std::optional(std::move(target)) : std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::usage) {
      throw;
    }
    // A broken Python here says nothing about a paste from elsewhere.
    return std::nullopt;
  }
}

/// The paste's own errors, and then what waits behind them: the package's other problems, and
/// torch's.
Findings findings_in(const Assessment& assessment, const WheelFacts& package,
                     const Environment& target, const Knowledge& rules) {
  Problems shown;
  Problems waiting;
  for (const auto& problem : assessment.wheels[0].problems) {
    (problem.certainty() == Certainty::certain ? waiting : shown).push_back(problem);
  }
  const bool shows_torch_failing = package.name() == k_torch;
  for (const auto& problem : assessment.environment) {
    const bool is_about_torch =
        problem.subject() == Subject::torch ||
        (problem.subject() == Subject::torch_import && !shows_torch_failing);
    if (target.torch && is_about_torch && problem.certainty() <= Certainty::possible &&
        !has_code(shown, problem.code())) {
      waiting.push_back(problem);
    }
  }
  auto findings = findings_for(shown, Purpose::explain, target, rules);
  for (auto& finding : findings_for(waiting, Purpose::explain, target, rules)) {
    finding.place = Finding::Place::comes_next;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

ExplainReport explain(const ExplainRequest& request, Services& services) {
  const auto& rules = services.rules();
  const auto& options = services.settings.target;
  const auto text = read_input(request.input, rules);
  const size_t skipped_before = Regex::lines_skipped();
  const auto reading = read_paste(text, local_target(text, options, rules), options, rules);
  const auto& package = reading.package;
  ExplainReport report{.target = reading.target,
                       .other_facts = reading.other_facts,
                       .empty_input = trim(text).empty(),
                       .partly_searched = Regex::lines_skipped() > skipped_before};
  if (package.reported.empty()) {
    return report;
  }

  const auto assessment = assess({&package}, reading.target, rules);
  report.target = corrected_by(assessment.wheels[0].problems, reading.target);
  report.findings = findings_in(assessment, package, report.target, rules);
  if (report.target.torch) {
    append(report.findings, weigh_all(reading.assumptions, Purpose::explain));
  }
  report.package = package.name();
  report.version = package.metadata->version;
  for (const auto& failure : package.reported) {
    if (!failure.symbols.empty()) {
      report.symbols.push_back({failure.symbols[0], releases_exporting(failure.symbols, rules)});
    }
  }

  Resolver resolver(services.supply(report.target),
                    {.official_only = services.settings.sources.official_only});
  add_fixes_for_paste(
      report.findings,
      {report.package, Version::parse(report.version), reading.wants_wheel, reading.on_linux},
      report.target, resolver, rules);
  return report;
}

}  // namespace whlfit
