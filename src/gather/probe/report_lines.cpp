#include "whlfit/gather/probe/report_lines.hpp"

#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr std::string_view k_mark = "whlfit ";

Finding failure(const ProbedDevice& device, const ProbeTest& test, const std::string& what) {
  return {Code::probe_failed, Severity::error,
          fmt::format("{} {} on GPU {}, {}", test.name, what, device.index, device.gpu.str())};
}

void end_test(const JsonView& line, ProbedDevice& device, Findings& findings) {
  auto& test = device.tests.back();
  test.outcome = line["end"].text();
  test.milliseconds = line["milliseconds"].real();
  test.detail = cut(line["detail"].text(), "\n").first.substr(0, 500);
  if (test.outcome == "measured") {
    test.largest_error = line["largest_error"].real();
    test.tolerance = line["tolerance"].real();
    test.outcome = test.largest_error <= test.tolerance ? "passed" : "failed";
  }
  if (test.outcome != "failed") {
    return;
  }
  if (const auto error = static_cast<int>(line["error"].number()); error != 0) {
    findings.push_back(cuda_rules().explain_error(error, test.detail));
    findings.back().evidence.push_back(
        fmt::format("in the {} test on GPU {}, {}", test.name, device.index, device.gpu.str()));
  } else if (test.largest_error) {
    findings.push_back(failure(device, test, "gave wrong numbers"));
    findings.back().evidence.push_back(
        fmt::format("the largest error is {:.3g}, and {:.3g} is allowed", *test.largest_error,
                    test.tolerance.value_or(0)));
  } else {
    findings.push_back(failure(device, test, "failed"));
    findings.back().evidence.push_back(test.detail);
    findings.back().fixes.push_back(
        {"See whether an installed package is to blame.", "whlfit doctor"});
  }
}

void read_line(const JsonView& line, ChildReport& report) {
  if (line["cuda"].present()) {
    const uint64_t number = line["cuda"].number();
    report.driver = {line["driver"].text(),
                     number == 0 ? std::nullopt
                                 : std::optional(Version::of({number / 1000, number % 1000 / 10})),
                     static_cast<int>(line["error"].number())};
    report.device_count = static_cast<int>(line["devices"].number());
    if (report.driver.error != 0) {
      report.findings.push_back(cuda_rules().explain_error(report.driver.error, "cuInit"));
      report.findings.back().evidence.push_back("the library in use is " + line["library"].text());
    }
  } else if (line["absent"].present()) {
    report.findings.push_back(
        undecided(Code::no_gpu, "there is no NVIDIA driver here", {line["absent"].text()},
                  {{"Run it on a machine with a GPU. Start a container with --gpus all."}}));
  } else if (line["device"].present()) {
    report.devices.push_back({static_cast<int>(line["device"].number()),
                              {line["name"].text(), static_cast<int>(line["capability"].number())},
                              line["memory"].number()});
  } else if (line["begin"].present() && !report.devices.empty()) {
    report.devices.back().tests.push_back({line["begin"].text()});
  } else if (line["end"].present() && !report.devices.empty() &&
             !report.devices.back().tests.empty()) {
    end_test(line, report.devices.back(), report.findings);
  }
}

}  // namespace

void say(const Json& line) {
  write_all(STDOUT_FILENO, fmt::format("\n{}{}\n", k_mark, line.dump()));
}

ChildReport read_report(const Outcome& outcome, std::optional<ProbedDevice> device) {
  ChildReport report;
  if (device) {
    report.devices.push_back(std::move(*device));
  }
  for (const auto line : split(outcome.out, '\n')) {
    if (line.starts_with(k_mark) && line.ends_with('}')) {
      read_line(JsonView::parse(line.substr(k_mark.size()), "the probe's report"), report);
    }
  }
  report.complete = outcome.ok();
  if (report.complete) {
    return report;
  }

  Finding finding{
      Code::probe_failed, Severity::error,
      fmt::format("{} {}", device ? "importing torch" : "starting the driver", outcome.ending())};
  if (!report.devices.empty() && !report.devices.back().tests.empty()) {
    auto& test = report.devices.back().tests.back();
    test.outcome = "failed";
    test.detail = outcome.ending();
    finding = failure(report.devices.back(), test, outcome.ending());
  }
  if (const auto said = outcome.last_error_line(); !said.empty()) {
    finding.evidence.push_back(said);
  }
  finding.fixes.push_back(
      device ? Fix{"See whether an installed package is to blame.", "whlfit doctor"}
             : Fix{"Look for Xid errors in the kernel's log.", "sudo dmesg | grep -i xid"});
  report.findings.push_back(std::move(finding));
  return report;
}

}  // namespace whlfit
