#include "whlfit/gather/probe/report_lines.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr std::string_view k_mark = "whlfit ";
using Result = ProbeTest::Result;

Problem test_failure(ProbeFailed::How how, const ProbedDevice& device, const Evidence& evidence) {
  return {
      ProbeFailed{
          .how = how, .test = device.tests.back().name, .device = device.index, .gpu = device.gpu},
      Certainty::observed,
      {evidence}};
}

void end_test(const JsonView& line, ProbedDevice& device, Problems& problems,
              const Knowledge& rules) {
  auto& test = device.tests.back();
  const auto end = line["end"].text();
  test.milliseconds = line["milliseconds"].real();
  test.detail = cut(line["detail"].text(), "\n").first.substr(0, 500);
  if (end == "measured") {
    test.largest_error = line["largest_error"].real();
    test.tolerance = line["tolerance"].real();
  }
  if (end == "skipped") {
    test.result = Result::skipped;
  } else if (end == "passed" || (test.largest_error && test.largest_error <= test.tolerance)) {
    test.result = Result::passed;
  } else if (const int error = small_number(line["error"]); error != 0) {
    problems.push_back(rules.cuda.failure(error, test.detail)
                           .with({DuringTest{test.name, device.index, device.gpu}}));
  } else if (test.largest_error) {
    problems.push_back(test_failure(ProbeFailed::How::wrong_numbers, device,
                                    Deviation{*test.largest_error, *test.tolerance}));
  } else {
    problems.push_back(
        test_failure(ProbeFailed::How::raised, device, Named{Named::As::text, test.detail}));
  }
}

void read_driver(const JsonView& line, ChildReport& report, const Knowledge& rules) {
  report.driver = {.version = line["driver"].text(), .error = small_number(line["error"])};
  if (const uint64_t number = line["cuda"].number(); number != 0) {
    report.driver.cuda = cuda_from_number(number);
  }
  report.device_count = small_number(line["devices"]);
  if (report.driver.error != 0) {
    report.problems.push_back(
        rules.cuda.failure(report.driver.error, "cuInit")
            .with({Named{Named::As::driver_library, line["library"].text()}}));
  }
}

void read_line(const JsonView& line, ChildReport& report, const Knowledge& rules) {
  if (line["cuda"].present()) {
    read_driver(line, report, rules);
  } else if (line["absent"].present()) {
    report.problems.push_back(
        {NoDriver{}, Certainty::open, {Named{Named::As::text, line["absent"].text()}}});
  } else if (line["device"].present()) {
    report.devices.push_back({small_number(line["device"]),
                              {line["name"].text(), small_number(line["capability"])},
                              line["memory"].number()});
  } else if (line["begin"].present() && !report.devices.empty()) {
    report.devices.back().tests.push_back({line["begin"].text()});
  } else if (line["end"].present() && !report.devices.empty() &&
             !report.devices.back().tests.empty()) {
    end_test(line, report.devices.back(), report.problems, rules);
  }
}

/// A crash or a hang belongs to the last test that was begun.
void add_ending(const Outcome& outcome, ProbeFailed::Child child, ChildReport& report) {
  ProbeFailed failed{.how = ProbeFailed::How::ended, .child = child, .ending = outcome.ending()};
  if (!report.devices.empty() && !report.devices.back().tests.empty()) {
    auto& device = report.devices.back();
    device.tests.back().result = Result::failed;
    device.tests.back().detail = outcome.ending();
    failed.test = device.tests.back().name;
    failed.device = device.index;
    failed.gpu = device.gpu;
  }
  std::vector<Evidence> evidence;
  if (const auto said = outcome.last_error_line(); !said.empty()) {
    evidence.emplace_back(Named{Named::As::text, said});
  }
  report.problems.emplace_back(failed, Certainty::observed, evidence);
}

}  // namespace

void say(const Json& line) {
  write_all(STDOUT_FILENO, fmt::format("\n{}{}\n", k_mark, json_text(line)));
}

ChildReport read_report(const Outcome& outcome, const Knowledge& rules,
                        std::optional<ProbedDevice> device) {
  ChildReport report;
  if (device) {
    report.devices.push_back(*device);
  }
  for (const auto line : split(outcome.out, '\n')) {
    if (line.starts_with(k_mark) && line.ends_with('}')) {
      read_line(JsonView::parse(line.substr(k_mark.size()), "the probe's report"), report, rules);
    }
  }
  report.complete = outcome.ok();
  if (!report.complete) {
    add_ending(outcome, device ? ProbeFailed::Child::python : ProbeFailed::Child::driver, report);
  }
  return report;
}

}  // namespace whlfit
