#include "whlfit/cli/text_view.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/binary/symbols.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Style style_of(Severity severity) {
  return severity == Severity::error     ? Style::bad
         : severity == Severity::warning ? Style::caution
                                         : Style::bold;
}

void show_library(Terminal& terminal, const LibraryResult& library) {
  const auto* state = !library.loads ? "unknown " : *library.loads ? "loads   " : "fails   ";
  terminal.paragraph(state, Style::dim, library.path + (library.required ? "" : " (optional)"), 2);
  for (const auto* list :
       {&library.missing_libraries, &library.missing_versions, &library.missing_symbols}) {
    for (const auto& name : *list) {
      terminal.paragraph("lacks ", Style::dim, signature_of(name), 10);
    }
  }
}

std::string basis(const Choice& choice) {
  const auto& candidate = choice.candidate;
  const auto* evidence = std::array{"its name", "its name and metadata", "its binary"}.at(
      static_cast<size_t>(choice.evidence));
  return fmt::format(
      "{}{}; judged by {}", candidate.official ? "official" : "from " + candidate.publisher,
      candidate.listed.size > 0 ? ", " + human_size(candidate.listed.size) : "", evidence);
}

}  // namespace

std::string describe(const Driver& driver) {
  if (driver.version.empty()) {
    return driver.cuda ? "for CUDA " + driver.cuda->str() : "";
  }
  return driver.version + (driver.cuda ? fmt::format(" (up to CUDA {})", driver.cuda->str()) : "");
}

std::string describe(const std::vector<Gpu>& gpus) {
  Strings kinds;
  for (const auto& gpu : gpus) {
    const auto count = std::ranges::count(gpus, gpu.str(), &Gpu::str);
    add_unique(kinds, (count > 1 ? fmt::format("{} x ", count) : "") + gpu.str());
  }
  return join(kinds, ", ");
}

void show_verdict(Terminal& terminal, Verdict verdict, std::string_view subject) {
  const auto style = verdict == Verdict::fits           ? Style::good
                     : verdict >= Verdict::incompatible ? Style::bad
                                                        : Style::caution;
  terminal.paragraph(
      fmt::format("{}: ", verdict == Verdict::none ? "unreadable" : name_of(verdict)), style,
      subject, 0, Style::bold);
}

void show_fix(Terminal& terminal, const Fix& fix, size_t indent, bool alternative) {
  terminal.paragraph(alternative ? " or: " : "fix: ", Style::good, fix.description, indent);
  if (!fix.command.empty()) {
    terminal.line(fix.command, indent + 5, Style::command);
  }
}

void show_findings(Terminal& terminal, const Findings& findings, const Options& options,
                   size_t indent) {
  std::vector<Fix> shown;
  for (const auto& finding : findings) {
    if (options.quiet && finding.severity == Severity::note && finding.code != Code::third_party) {
      continue;
    }
    terminal.paragraph(fmt::format("{}: ", name_of(finding.severity)), style_of(finding.severity),
                       fmt::format("{} [{}]", finding.message, name_of(finding.code)), indent);
    if (options.quiet) {
      continue;
    }
    for (const auto& line : finding.evidence) {
      terminal.paragraph("- ", Style::dim, line, indent + 2);
    }
    const size_t shown_before = shown.size();
    for (const auto& fix : finding.fixes) {
      if (has(shown, fix)) {
        continue;
      }
      show_fix(terminal, fix, indent + 2, shown.size() > shown_before);
      shown.push_back(fix);
    }
  }
}

void show_fact(Terminal& terminal, std::string_view label, std::string_view value, size_t indent) {
  if (!value.empty()) {
    terminal.paragraph(fmt::format("{:<11} ", label), Style::dim, value, indent);
  }
}

void show_target(Terminal& terminal, const Environment& target, const Strings& not_checked) {
  std::vector<std::pair<std::string, Strings>> groups;
  const char* label = "target";
  const auto add = [&](std::string_view fact, const std::string& text) {
    const auto origin = fact == "packages" ? "this machine" : target.origin(std::string(fact));
    if (origin.empty() || text.empty()) {
      return;
    }
    auto group = std::ranges::find(groups, origin, &decltype(groups)::value_type::first);
    if (group == groups.end()) {
      group = groups.insert(group, {origin, {}});
    }
    group->second.push_back(text);
  };
  if (const auto& python = target.python) {
    const bool real = !python->executable.empty();
    if (real) {
      show_fact(terminal, std::exchange(label, ""),
                fmt::format("{} ({})", python->executable, target.origin("python")));
    }
    add(real && target.origin("python") != "profile" ? "packages" : "python",
        "Python " + python->str());
  }
  add("torch", target.torch ? "torch " + target.torch->str() : "no torch");
  if (target.libc) {
    add("glibc", (target.musl ? "musl " : "glibc ") + target.libc->str());
  }
  add("arch", target.arch);
  add("gpus", target.gpus.empty() ? "no GPU" : describe(target.gpus));
  if (const auto driver = describe(target.driver); !driver.empty()) {
    add("driver", "driver " + driver);
  }

  for (const auto& [origin, facts] : groups) {
    show_fact(terminal, std::exchange(label, ""),
              fmt::format("{}: {}", origin == "option" ? "options" : origin, join(facts, ", ")));
  }
  show_fact(terminal, "not checked", join(not_checked, ", "));
}

void show_wheel(Terminal& terminal, const WheelResult& wheel, std::string_view subject,
                const Options& options) {
  show_verdict(terminal, verdict_of(wheel.findings), subject);
  show_findings(terminal, wheel.findings, options);
  if (options.quiet) {
    return;
  }
  if (!wheel.serves.empty() &&
      (has(wheel.not_checked, "gpu") || has(wheel.not_checked, "driver") || options.verbose)) {
    terminal.paragraph("GPUs: ", Style::dim, wheel.serves, 2);
  }
  if (wheel.partly_read) {
    terminal.paragraph("read: ", Style::dim,
                       "only the start of its large libraries; --full reads everything", 2);
  }
  if (options.verbose) {
    for (const auto& library : wheel.libraries) {
      show_library(terminal, library);
    }
  }
}

void show_devices(Terminal& terminal, const ProbeReport& report) {
  show_fact(terminal, "driver", describe(report.driver));
  for (const auto& device : report.devices) {
    show_fact(terminal, fmt::format("GPU {}", device.index),
              fmt::format("{}, {}", device.gpu.str(), human_size(device.memory)));
    for (const auto& test : device.tests) {
      auto text = fmt::format("{:<8}{:<17}", test.outcome, test.name);
      if (test.outcome != "skipped") {
        text += fmt::format("{:>8.1f} ms", test.milliseconds);
      }
      if (test.largest_error) {
        text += fmt::format("  largest error {:.2g}", *test.largest_error);
      }
      if (test.tolerance > 0) {
        text += fmt::format(" of {:.2g} allowed", test.tolerance.value_or(0));
      }
      terminal.line(trim(text), 2,
                    test.outcome == "failed"    ? Style::bad
                    : test.outcome == "skipped" ? Style::dim
                                                : Style::plain);
      if (test.outcome == "skipped") {
        terminal.paragraph(test.detail, 10, Style::dim);
      }
    }
  }
}

void show_resolutions(Terminal& terminal, const ResolveReport& report, const Options& options) {
  for (const auto& result : report.results) {
    const auto& choice = result.chosen;
    if (!options.quiet || !choice) {
      show_verdict(terminal, verdict_of(result.findings),
                   choice ? choice->candidate.file.file_name : result.requirement);
    }
    if (choice && !options.quiet) {
      terminal.paragraph(basis(*choice), 2);
      if (!choice->serves.empty() && (report.target.gpus.empty() || !report.target.driver.cuda)) {
        terminal.paragraph("GPUs: ", Style::dim, choice->serves, 2);
      }
    }
    show_findings(terminal, result.findings, options);
    for (const auto& rejection : result.rejected) {
      if (options.verbose || (rejection.opened && choice && !options.quiet)) {
        terminal.paragraph(
            "passed over ", Style::dim,
            fmt::format("{}: {}", tidy_file_name(rejection.url), rejection.reason.message), 2);
      }
    }
  }
  show_findings(terminal, report.findings, options, 0);
  if (!options.quiet) {
    show_target(terminal, report.target, not_checked(report));
  }
}

}  // namespace whlfit
