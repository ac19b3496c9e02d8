// `check`: opens each wheel, or for a requirement line the one that pip would take, and has the
// judge assess them together.

#include "whlfit/app/check.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/requirement_lines.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/app/wheel_probe.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/served_together.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <future>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

constexpr size_t k_wheels_at_once = 3;

class Check {
 public:
  Check(const CheckRequest& request, Services& services)
      : m_request(request), m_services(services), m_rules(services.rules()) {}

  CheckReport run(TargetQuery& query) {
    // Local wheels are read while the Python starts and torch is judged. Remote ones wait for its
    // pip's settings.
    const bool all_local =
        m_request.requirement_files.empty() && std::ranges::none_of(m_request.wheels, is_http);
    std::future<void> reading;
    if (all_local) {
      reading = std::async(std::launch::async | std::launch::deferred, [&] { open_arguments({}); });
    }
    auto target = query.finish(m_rules);
    if (!all_local) {
      open_arguments(target);
    }
    std::optional<RequirementLines> lines;
    if (!m_request.requirement_files.empty()) {
      lines.emplace(m_request.requirement_files, target, m_services);
    }
    const Judge judge(std::move(target), m_rules);
    judge.assess(Wheels());  // The judge remembers this, so it is done while the wheels are read.
    if (all_local) {
      reading.get();
    }
    if (lines && judge.target().python) {
      open_lines(*lines, judge);
    }
    return report_on(assess_inputs(judge), judge.target());
  }

 private:
  void read_wheel(CheckInput& input) const {
    auto reader = std::move(input.reader);
    const auto& facts = reader->facts;
    try {
      reader->read(first_depth(*reader, m_services.settings));
      input.reader = std::move(reader);
    } catch (const Error& error) {
      const auto& given = facts.location;
      const bool is_package = is_project_name(given) && !contains(given, ".") && !is_file(given);
      input.problems = {problem_for_input(
          is_package
              ? Error(error.kind(), error.what(),
                      fmt::format("check takes a wheel's path or URL. `whlfit resolve {0}` finds "
                                  "one, and `whlfit doctor {0}` judges what is installed.",
                                  given))
              : error)};
    }
    input.report = {facts.location, facts.name(), facts.version_text()};
  }

  /// Most of a remote wheel's time goes in waiting. Whole downloads take turns, as each shows its
  /// progress.
  void read_wheels(std::span<CheckInput> inputs) const {
    const bool waits =
        !m_services.settings.full && std::ranges::any_of(inputs, [](const CheckInput& input) {
          return input.reader && input.reader->is_remote();
        });
    parallel_for(inputs.size(), waits ? k_wheels_at_once : 1, [&](size_t index) {
      if (inputs[index].reader) {
        read_wheel(inputs[index]);
      }
    });
  }

  void open_arguments(const Environment& target) {
    auto& network = m_services.network(target);
    for (const auto& location : m_request.wheels) {
      m_inputs.push_back({.reader = std::make_unique<WheelReader>(
                              network, named_wheel(location, network), m_rules, target.system)});
    }
    read_wheels(m_inputs);
  }

  void open_lines(RequirementLines& lines, const Judge& judge) {
    auto inputs = lines.open(judge, m_request.wheels);
    read_wheels(inputs);
    while (lines.refresh_for(inputs, judge.target())) {
      inputs = lines.open(judge, m_request.wheels);
      read_wheels(inputs);
    }
    std::ranges::move(inputs, std::back_inserter(m_inputs));
  }

  /// Gives each input its problems, and returns the environment's.
  Problems assess_inputs(const Judge& judge) {
    if (m_request.probe) {
      require_runnable(judge.target());
    }
    std::vector<Readable> wheels;
    for (const auto& input : m_inputs) {
      if (input.reader) {
        wheels.push_back(readable(*input.reader, judge));
      }
    }
    auto assessment = assess_reading_on(wheels, judge);
    auto next = assessment.wheels.begin();
    for (auto& input : m_inputs) {
      if (input.reader) {
        input.problems = std::move(next->problems);
        input.report.details = std::move(next->details);
        ++next;
      } else if (input.is_torch_line && assessment.from_torch) {
        input.problems.push_back(as_torchs_own(*assessment.from_torch));
      }
      if (input.reader && m_request.probe) {
        append(input.problems,
               probe_wheel(*input.reader, input.report.details, judge.target(), m_rules));
      }
    }
    return assessment.environment;
  }

  CheckReport report_on(const Problems& of_environment, const Environment& target) {
    const auto purpose = m_services.settings.strict ? Purpose::check_strictly : Purpose::check;
    CheckReport report{target};
    if (!target.has_any_gpu()) {
      report.not_checked.push_back(Unchecked::gpu);
    }
    const auto environment = findings_for(of_environment, purpose, target, m_rules);
    // A broken torch or driver is no mark against wheels that use neither.
    bool environment_matters = false;
    for (auto& [wheel, problems, reader, is_torch_line] : m_inputs) {
      environment_matters = environment_matters || is_torch_line ||
                            m_rules.cuda.is_package(wheel.name) || wheel.details.builds_on_torch ||
                            wheel.details.uses_gpu;
      wheel.findings = findings_for(problems, purpose, target, m_rules);
      if (reader && is_project_name(wheel.name) && wheel.name != k_torch &&
          !wait_for_other_torch(wheel, environment)) {
        offer_another_wheel(wheel.findings, other_builds_of(wheel, target, m_rules));
      }
      for (const auto unchecked : wheel.details.not_checked) {
        add_unique(report.not_checked, unchecked);
      }
      report.wheels.push_back(std::move(wheel));
    }

    Problems of_run;
    if (!target.python && !m_request.requirement_files.empty()) {
      of_run.emplace_back(NoPython{}, Certainty::open);
    }
    if (m_request.probe && !target.gpus) {
      of_run.emplace_back(NoGpuToProbe{}, Certainty::open);
    }
    report.findings = environment_matters
                          ? environment
                          : findings_for(of_environment, Purpose::mention, target, m_rules);
    append(report.findings, weigh_all(of_run, purpose));
    put_in_order(report.findings);
    report.serves = served_together(report.wheels, target, m_rules);
    return report;
  }

  const CheckRequest& m_request;
  Services& m_services;
  const Knowledge& m_rules;
  std::vector<CheckInput> m_inputs;
};

}  // namespace

CheckReport check(const CheckRequest& request, Services& services) {
  if (request.wheels.empty() && request.requirement_files.empty()) {
    fail_usage("check needs a wheel, its URL, or -r FILE",
               "To check what is installed, use `whlfit doctor`.");
  }
  TargetQuery query(services.settings.target);
  return Check(request, services).run(query);
}

}  // namespace whlfit
