// doctor's report: the story, then one finding for each cause, with the packages that share it.

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/render/actions.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/shell_commands.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {
namespace {

constexpr size_t k_most_packages_named = 8;
constexpr size_t k_most_evidence = 3;

/// Of notes, only those that say what will not import.
bool is_worth_showing(const Finding& finding) {
  return finding.weight.severity != Severity::note || finding.problem.is_about_parts() ||
         finding.problem.is<ImportRaised>() || finding.problem.is<ImportsOnlyWithDriver>();
}

bool has_failing_plug_ins(const WheelReport& wheel) {
  return std::ranges::any_of(wheel.findings, &Problem::is<OptionalLibrariesFail>,
                             &Finding::problem);
}

bool wants_other_numpy(const Finding& finding) {
  return finding.problem.is<RequiresOtherNumpy>() ||
         (finding.problem.is<BuiltForNumpy1>() && finding.weight.severity == Severity::error);
}

bool counts_against(const WheelReport& wheel) {
  return !wheel.is_ignored && verdict_of(wheel.findings) != Verdict::fits;
}

/// A broken pin is one fault, which counts at its owner where that is listed.
bool is_only_pinned_by_others(const WheelReport& wheel, const DoctorReport& report) {
  return std::ranges::all_of(wheel.findings, [&](const Finding& finding) {
    const auto* pin = finding.problem.as<PinBroken>();
    return finding.weight.severity == Severity::note ||
           (pin != nullptr && pin->user != wheel.name &&
            std::ranges::any_of(report.wheels, [&](const WheelReport& other) {
              return other.name == pin->user && counts_against(other);
            }));
  });
}

std::string headline_of(const DoctorReport& report) {
  const auto verdict = verdict_of(report);
  if (verdict_of(report.findings) == verdict && verdict != Verdict::fits) {
    return "the environment";
  }
  if (const auto& move = report.torch_move) {
    return fmt::format("torch seems to have gone from {} to {}; {} were built for {}",
                       move->from.str(), report.target.torch->version.without_local().str(),
                       counted(move->packages.size(), "package"), move->from.minor().str());
  }
  const auto packages = counted(report.wheels.size(), "package");
  if (std::ranges::any_of(report.wheels, counts_against)) {
    const auto troubled = std::ranges::count_if(report.wheels, [&](const WheelReport& wheel) {
      return counts_against(wheel) &&
             (report.packages_named || !is_only_pinned_by_others(wheel, report));
    });
    return fmt::format("{} of {} with native code or bindings", std::max<long>(troubled, 1),
                       packages);
  }
  size_t libraries = 0;
  bool has_remarks = report.is_torch_ignored && !report.findings.empty();
  for (const auto& wheel : report.wheels) {
    libraries += wheel.details.libraries.size();
    has_remarks = has_remarks || std::ranges::any_of(wheel.findings, is_worth_showing) ||
                  has_failing_plug_ins(wheel);
  }
  return fmt::format("nothing is wrong with the {} in {}{}{}", counted(libraries, "library"),
                     packages, has_remarks ? ", but for the notes below" : "",
                     report.is_torch_ignored ? "; torch is ignored" : "");
}

struct SharedCause {
  Severity severity = Severity::note;
  Code code = Code::usage;
  bool is_ignored = false;
  Words words;
  Strings packages;
  // For one command in place of one a package.
  Strings to_install;
  Strings to_copy_anew;
  size_t own_steps = 0;  ///< So many of the fixes are each the first for some other package.
};

/// Symbols and search paths are for --verbose.
Finding in_short(Finding finding) {
  std::vector<Evidence> kept;
  for (const auto& evidence : finding.problem.evidence()) {
    if (!std::holds_alternative<WantsSymbol>(evidence) &&
        !std::holds_alternative<SymbolCount>(evidence) &&
        !std::holds_alternative<Searched>(evidence) && !std::holds_alternative<Needs>(evidence)) {
      kept.push_back(evidence);
    }
  }
  finding.problem = finding.problem.with_only(kept);
  return finding;
}

class Causes {
 public:
  Causes(const DoctorReport& report, const Backdrop& backdrop)
      : m_report(report), m_backdrop(backdrop) {
    if (report.torch_move) {
      m_moved = {report.torch_move->packages.begin(), report.torch_move->packages.end()};
    }
    for (const auto& wheel : report.wheels) {
      if (std::ranges::any_of(wheel.findings, wants_other_numpy)) {
        m_want_other_numpy.insert(wheel.name);
      }
    }
    for (const auto& wheel : report.wheels) {
      for (const auto& finding : wheel.findings) {
        if (is_worth_showing(finding) && !is_said_at_other_end(finding.problem)) {
          add(wheel, in_short(finding));
        }
      }
    }
  }

  std::vector<SharedCause> in_order() && {
    std::ranges::stable_sort(m_causes, {}, [](const SharedCause& cause) {
      return std::tuple{cause.is_ignored, cause.severity, cause.code};
    });
    return std::move(m_causes);
  }

 private:
  bool is_said_at_other_end(const Problem& problem) const {
    const auto* pin = problem.as<PinBroken>();
    const auto* inherited = problem.as<BuiltOnFailingTorch>();
    return (pin != nullptr && pin->package == k_numpy && m_want_other_numpy.contains(pin->user)) ||
           (inherited != nullptr && inherited->is_torch);
  }

  bool follows_from_move(const WheelReport& wheel, Code code) const {
    return m_moved.contains(wheel.name) &&
           has(std::array{Code::torch_mismatch, Code::torch_abi, Code::torch_untested,
                          Code::torch_replaced, Code::cuda_runtime},
               code);
  }

  void add(const WheelReport& wheel, const Finding& finding) {
    Strings to_install;
    Strings to_copy_anew;
    std::vector<QuotedFix> joined;
    for (const auto& action : finding.fixes) {
      const auto* find = std::get_if<FindWheel>(&action);
      const auto* change = std::get_if<ChangePackages>(&action);
      if (find != nullptr && find->because == FindWheel::Because::this_fails) {
        to_install.push_back(find->package);
      } else if (change != nullptr && change->aim == ChangePackages::Aim::fresh_copy) {
        append(to_copy_anew, change->requirements);
      } else {
        continue;
      }
      joined.push_back(words_for(action, m_backdrop));
    }
    auto code = finding.problem.code();
    auto severity = finding.weight.severity;
    auto words = words_for(finding, m_backdrop);
    std::erase_if(words.fixes, [&](const QuotedFix& fix) { return has(joined, fix); });
    if (follows_from_move(wheel, code)) {
      code = Code::torch_mismatch;
      severity = Severity::error;  // Only to share one place. The worst of them is shown.
      words = {
          fmt::format("built for torch {}; you have {}", m_report.torch_move->from.minor().str(),
                      m_report.target.torch->version.str()),
          {},
          finding.problem.code() == Code::cuda_runtime ? std::vector<QuotedFix>() : words.fixes};
    }
    // The files have said why, and --verbose has Python's own words.
    if (const auto* raised = finding.problem.as<ImportRaised>();
        raised != nullptr && !contains(raised->modules.at(0), ".") && severity == Severity::note &&
        verdict_of(wheel.findings) == Verdict::incompatible) {
      words = {"the real import fails too"};
    }
    const auto [place, is_new] =
        m_places.try_emplace({wheel.is_ignored, severity, code, words.message}, m_causes.size());
    if (is_new) {
      m_causes.push_back({finding.weight.severity, code, wheel.is_ignored, {words.message}});
    }
    auto& cause = m_causes[place->second];
    cause.severity = std::min(cause.severity, finding.weight.severity);
    // A broken pin names both its packages itself.
    if (const auto label = std::string(trim(wheel.name + " " + wheel.version));
        !finding.problem.is<PinBroken>() &&
        (cause.packages.empty() || cause.packages.back() != label)) {
      cause.packages.push_back(label);
    }
    for (const auto& [all, more] :
         {std::tie(cause.to_install, to_install), std::tie(cause.to_copy_anew, to_copy_anew),
          std::tie(cause.words.evidence, words.evidence)}) {
      std::ranges::for_each(more, [&](const std::string& one) { add_unique(all, one); });
    }
    auto& fixes = cause.words.fixes;
    for (auto& fix : words.fixes) {
      const bool is_first = fix == words.fixes[0];
      if (finding.no_wheel_fits && is_first) {
        fix.description = wheel.name + ": " + fix.description;
      }
      // Another package's own fix is needed too, and is no second choice.
      if (is_first && !has(fixes, fix) && joined.empty()) {
        fixes.insert(fixes.begin() + static_cast<long>(cause.own_steps++), fix);
      }
      add_unique(fixes, fix);
    }
  }

  const DoctorReport& m_report;
  const Backdrop& m_backdrop;
  std::set<std::string> m_moved;
  std::set<std::string> m_want_other_numpy;
  std::map<std::tuple<bool, Severity, Code, std::string>, size_t> m_places;
  std::vector<SharedCause> m_causes;
};

void show_causes(const DoctorReport& report, const Sheet& sheet, std::vector<QuotedFix> shown) {
  for (auto& cause : Causes(report, sheet.backdrop).in_order()) {
    auto& words = cause.words;
    if (!cause.packages.empty()) {
      words.message = fmt::format("{}{}: {}", listed(cause.packages, "and", k_most_packages_named),
                                  cause.is_ignored ? " (ignored)" : "", words.message);
    }
    words.evidence.resize(std::min(words.evidence.size(), k_most_evidence));
    if (!cause.to_copy_anew.empty()) {
      const Action all = ChangePackages{ChangePackages::Aim::fresh_copy, cause.to_copy_anew};
      words.fixes.insert(words.fixes.begin(), words_for(all, sheet.backdrop));
    }
    if (!cause.to_install.empty()) {
      words.fixes.insert(words.fixes.begin(), find_wheels_fix(cause.to_install, sheet.backdrop));
    }
    const bool has_joined = !cause.to_install.empty() || !cause.to_copy_anew.empty();
    words.further_steps =
        has_joined || cause.own_steps == 0 ? cause.own_steps : cause.own_steps - 1;
    if (cause.is_ignored || cause.severity == Severity::note) {
      words = {words.message, cause.code == Code::import_failed ? words.evidence : Strings()};
    }
    sheet.finding(cause.is_ignored ? Severity::note : cause.severity, cause.code, words, 2, shown);
  }
}

/// Healthy environments have many, so all share one line.
void show_failing_plug_ins(const DoctorReport& report, const Sheet& sheet) {
  Strings names;
  for (const auto& wheel : report.wheels) {
    if (has_failing_plug_ins(wheel)) {
      names.push_back(wheel.name);
    }
  }
  if (!names.empty()) {
    std::vector<QuotedFix> shown;
    sheet.finding(Severity::note, Code::library_missing,
                  {fmt::format("{}: optional libraries would not load; --verbose names them",
                               listed(names, "and", k_most_packages_named))},
                  2, shown);
  }
}

}  // namespace

void show(const DoctorReport& report, const Screen& screen) {
  const Sheet sheet{screen.answer, {report.target, screen.rules}, screen.detail};
  const auto verdict = verdict_of(report);
  if (sheet.quiet() && verdict == Verdict::fits) {
    return;
  }
  sheet.verdict(verdict, headline_of(report));
  sheet.findings(report.findings, 2);
  const auto one_cure =
      report.one_cure ? std::optional(words_for(*report.one_cure, sheet.backdrop)) : std::nullopt;
  if (sheet.verbose() || report.packages_named) {
    for (const auto& wheel : report.wheels) {
      sheet.page.line();
      sheet.wheel(wheel,
                  std::string(trim(wheel.name + " " + wheel.version)) +
                      (wheel.is_ignored ? " (ignored)" : ""),
                  one_cure);
    }
  } else {
    show_causes(report, sheet, one_cure ? std::vector{*one_cure} : std::vector<QuotedFix>());
    show_failing_plug_ins(report, sheet);
  }
  if (verdict != Verdict::fits && !sheet.quiet()) {
    sheet.page.line();
  }
  if (one_cure) {
    sheet.fix("fix: ", *one_cure, 0);
  }
  if (report.torch_move && report.target.is_at_hand() && !sheet.quiet()) {
    sheet.fix(one_cure ? " or: " : "fix: ",
              {"Have whlfit plan both ways, back and forward, and carry one out.",
               own_command({"doctor", "--fix"}, sheet.backdrop)},
              0);
  }
  if (report.probe) {
    sheet.devices(*report.probe);
  }
  if (report.serves && !sheet.quiet() && !report.packages_named) {
    sheet.served_together(*report.serves);
  }
  sheet.target(report.not_checked);
}

}  // namespace whlfit
