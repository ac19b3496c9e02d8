#include "whlfit/render/text/sheet.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/model/symbols.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// Texts by their origin, in the order in which each origin first came.
class FactGroups {
 public:
  void add(Origin origin, const std::string& text) {
    if (origin == Origin::none || text.empty()) {
      return;
    }
    add_unique(m_origins, origin);
    m_texts[origin].push_back(text);
  }

  Strings lines() const {
    Strings all;
    for (const auto origin : m_origins) {
      all.push_back(fmt::format("{}: {}", origin == Origin::option ? "options" : name_of(origin),
                                join(m_texts.at(origin), ", ")));
    }
    return all;
  }

 private:
  std::vector<Origin> m_origins;
  std::map<Origin, Strings> m_texts;
};

std::string test_line(const ProbeTest& test) {
  auto text = fmt::format("{:<8}{:<17}", name_of(test.result), test.name);
  if (test.result != ProbeTest::Result::skipped) {
    text += fmt::format("{:>8.1f} ms", test.milliseconds);
  }
  if (test.largest_error) {
    text += fmt::format("  largest error {:.2g}", *test.largest_error);
  }
  if (test.tolerance > 0) {
    text += fmt::format(" of {:.2g} allowed", *test.tolerance);
  }
  return std::string(trim(text));
}

void show_library(const LibraryResult& library, Page& page) {
  const char* state = "unknown ";
  if (library.loads) {
    state = *library.loads ? "loads   " : "fails   ";
  }
  page.paragraph(state, Style::dim, library.path + (library.required ? "" : " (optional)"), 2);
  for (const auto* list :
       {&library.missing_libraries, &library.missing_versions, &library.missing_symbols}) {
    const size_t shown = library.required ? list->size() : std::min<size_t>(list->size(), 3);
    for (const auto& name : *list | std::views::take(shown)) {
      page.paragraph("lacks ", Style::dim, signature_of(name), 10);
    }
    if (shown < list->size()) {
      page.paragraph("lacks ", Style::dim, fmt::format("{} more", list->size() - shown), 10);
    }
  }
}

}  // namespace

void Sheet::verdict(Verdict verdict, std::string_view subject) const {
  constexpr std::array k_styles{Style::good, Style::caution, Style::caution, Style::bad,
                                Style::bad};
  page.paragraph(fmt::format("{}: ", verdict == Verdict::none ? "unreadable" : name_of(verdict)),
                 k_styles.at(static_cast<size_t>(verdict)), subject, 0, Style::bold);
}

void Sheet::fix(std::string_view lead, const QuotedFix& fix, size_t indent) const {
  page.paragraph(lead, Style::good, fix.description, indent);
  // Only a Dockerfile's are several.
  const auto lines =
      backdrop.target.image ? split(fix.command, '\n') : std::vector<std::string_view>{fix.command};
  for (const auto line : lines) {
    if (!line.empty()) {
      page.line(line, indent + lead.size(), Style::command);
    }
  }
}

void Sheet::finding(Severity severity, Code code, const Words& words, size_t indent,
                    std::vector<QuotedFix>& shown) const {
  constexpr std::array k_styles{Style::bad, Style::caution, Style::bold};
  if (quiet() && severity == Severity::note && code != Code::third_party) {
    return;
  }
  page.paragraph(fmt::format("{}: ", name_of(severity)), k_styles.at(static_cast<size_t>(severity)),
                 fmt::format("{} [{}]", words.message, name_of(code)), indent);
  // Such a message says only that something failed, and the evidence says why.
  if (quiet() && code != Code::install_failed && code != Code::import_failed) {
    return;
  }
  for (const auto& line : words.evidence) {
    page.paragraph("- ", Style::dim, line, indent + 2);
  }
  const char* lead = "fix: ";
  for (const auto& one : words.fixes) {
    if (!has(shown, one)) {
      const bool is_step_next = &one < words.fixes.data() + words.further_steps;
      fix(std::exchange(lead, is_step_next ? "and: " : " or: "), one, indent + 2);
      shown.push_back(one);
    }
  }
}

void Sheet::findings(const Findings& findings, size_t indent,
                     const std::optional<QuotedFix>& elsewhere) const {
  std::vector<QuotedFix> shown;
  if (elsewhere) {
    shown.push_back(*elsewhere);
  }
  for (const auto& one : findings) {
    finding(one.weight.severity, one.problem.code(), words_for(one, backdrop), indent, shown);
  }
}

void Sheet::wheel(const WheelReport& wheel, std::string_view subject,
                  const std::optional<QuotedFix>& shown_elsewhere) const {
  const auto& details = wheel.details;
  verdict(verdict_of(wheel.findings), subject);
  findings(wheel.findings, 2, shown_elsewhere);
  if (quiet()) {
    return;
  }
  if (has(details.not_checked, Unchecked::gpu) || has(details.not_checked, Unchecked::driver) ||
      verbose()) {
    served_gpus(details.serves);
  }
  share_seen(details.serves.code);
  if (verbose()) {
    for (const auto& library : details.libraries) {
      show_library(library, page);
    }
  }
}

void Sheet::fact(std::string_view label, std::string_view value, size_t indent) const {
  if (!value.empty()) {
    page.paragraph(fmt::format("{:<11} ", label), Style::dim, value, indent);
  }
}

void Sheet::target(const std::vector<Unchecked>& not_checked) const {
  if (quiet()) {
    return;
  }
  const auto& facts = backdrop.target;
  const char* label = "target";
  FactGroups groups;
  if (const auto& image = facts.image) {
    const bool has_own = facts.python && !facts.python->is_described();
    fact(std::exchange(label, ""),
         image->reference + (has_own ? ", with " + facts.python->executable : ""));
  }
  if (const auto& python = facts.python) {
    if (!python->is_described() && !facts.image) {
      fact(std::exchange(label, ""),
           fmt::format("{} ({})", python->executable, name_of(python.origin())));
    }
    const bool is_here =
        !python->is_described() && !facts.image && python.origin() != Origin::profile;
    groups.add(is_here ? Origin::this_machine : python.origin(), "Python " + python->str());
  }
  groups.add(facts.torch.origin(), facts.torch ? "torch " + describe(*facts.torch) : "no torch");
  if (facts.libc) {
    groups.add(facts.libc.origin(), (facts.os ? facts.os->name + ", " : "") +
                                        (facts.has_musl() ? "musl " : "glibc ") +
                                        facts.libc->version.str());
  }
  groups.add(facts.system_origin, facts.is_windows() && !facts.pasted ? "Windows" : "");
  groups.add(facts.arch.origin(), *facts.arch);
  groups.add(facts.gpus.origin(), facts.has_any_gpu() ? describe_gpus(facts) : "no GPU");
  if (const auto driver = facts.driver ? describe(*facts.driver) : ""; !driver.empty()) {
    groups.add(facts.driver.origin(), "driver " + driver);
  }
  for (const auto& line : groups.lines()) {
    fact(std::exchange(label, ""), line);
  }
  fact("not checked", join(names_of(not_checked, facts), ", "));
}

void Sheet::served_gpus(const Served& served) const {
  if (const auto gpus = describe_served(served, backdrop.rules); !gpus.empty()) {
    page.paragraph("GPUs: ", Style::dim,
                   (served.code.complete && served.code.amd.complete ? "" : "at least ") + gpus, 2);
  }
}

void Sheet::share_seen(const GpuCode& code) const {
  if (!code.complete && code.seen > 0) {
    page.paragraph("read: ", Style::dim,
                   fmt::format("{}% of its GPU code, as a sample; --full reads everything",
                               code.percent_seen()),
                   2);
  }
}

void Sheet::devices(const ProbeResults& results) const {
  constexpr std::array k_styles{Style::plain, Style::bad, Style::dim};
  if (quiet()) {
    return;
  }
  fact("driver", describe(results.driver));
  for (const auto& device : results.devices) {
    fact(fmt::format("GPU {}", device.index),
         fmt::format("{}, {}", describe(device.gpu), human_size(device.memory)));
    for (const auto& test : device.tests) {
      page.line(test_line(test), 2, k_styles.at(static_cast<size_t>(test.result)));
      if (test.result == ProbeTest::Result::skipped) {
        page.paragraph(test.detail, 10, Style::dim);
      }
    }
  }
}

void Sheet::served_together(const ServedTogether& served) const {
  constexpr size_t k_all = 30;
  const auto driver = served.driver == 0 ? ""
                                         : fmt::format("; driver {} or later, for {}",
                                                       served.driver, served.driver_set_by);
  const auto all = architectures(served);
  fact("serves", all.empty() ? "no GPU" : join(all, ", ") + driver);
  fact("", served.cards.empty() ? "" : "such as " + listed(served.cards, "and", k_all));
  Strings limits;
  for (const auto& [package, gpus, is_sure] : served.narrowed_by) {
    limits.push_back(fmt::format("{} {} {}{}", package, is_sure ? "rules out" : "may rule out",
                                 listed(architectures(gpus), "and", k_all),
                                 is_sure ? "" : " (--gpu tells)"));
  }
  fact("", join(limits, "; "));
}

}  // namespace whlfit
