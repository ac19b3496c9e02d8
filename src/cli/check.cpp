#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/check/judge.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/gather/probe/wheel_probe.hpp"
#include "whlfit/gather/target/described.hpp"
#include "whlfit/resolve/pip_choice.hpp"
#include "whlfit/resolve/torch_choice.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// One argument or line: a wheel to judge, or a result that is already final.
struct Input {
  WheelResult result;
  std::unique_ptr<WheelReader> reader;
};

Input open_wheel(Context& context, const Environment& target, Listed listed) {
  auto& network = context.network(target);
  listed.url = network.http.keep_credentials(listed.url);
  if (contains(listed.url, "://") && contains(listed.url, "#")) {
    listed.sha256 = take_sha256(listed.url);
  }
  auto reader = std::make_unique<WheelReader>(network, listed);
  auto& facts = reader->facts;
  Input input{{facts.location, facts.file ? facts.file->name : "",
               facts.file ? facts.file->version.str() : ""}};
  try {
    const auto& options = context.options;
    reader->read(options.full || (options.strict && !facts.remote) ? WheelReader::Depth::full
                                                                   : WheelReader::Depth::heads);
    if (facts.file) {
      facts.label = read_label(*facts.file, listed.url, Catalogue::get().publisher_of(listed.url));
    }

    input.reader = std::move(reader);
  } catch (const Error& error) {
    input.result.findings = error.kind() == Error::Kind::not_found
                                ? Findings{{Code::input_unreadable, Severity::error, error.what()}}
                                : Findings{finding_for(error)};
  }
  return input;
}

Input open_line(Context& context, const RequirementsFile& file, const RequirementsFile::Line& line,
                const Environment& target, const Environment& installed) {
  auto requirement = line.requirement;
  const auto subject = fmt::format(
      "{} ({})", requirement.name.empty() ? shown_url(requirement.url) : requirement.str(),
      line.place);
  const auto only = [&](Finding finding) {
    return Input{{subject, requirement.name, {}, {std::move(finding)}}};
  };
  if (requirement.name == "torch") {
    if (!installed.torch || !target.torch || installed.torch->version == target.torch->version) {
      return {{subject, "torch", target.torch ? target.torch->version.str() : ""}};
    }
    return only(
        {Code::torch_replaced,
         Severity::warning,
         fmt::format("this line would replace your torch {}", installed.torch->version.str()),
         {"the other lines are judged against " + target.torch->version.str()}});
  }
  if (!requirement.url.empty()) {
    if (tidy_file_name(requirement.url).ends_with(".whl")) {
      return open_wheel(context, target, {requirement.url});
    }
    return only({Code::no_wheel, line.editable ? Severity::note : Severity::warning,
                 "this line starts a source build, whose result cannot be checked beforehand"});
  }
  try {
    requirement.specifier = asked_of(requirement.name, file, target);
    if (auto listed = what_pip_would_take(context.sources(target, file), requirement, target)) {
      return open_wheel(context, target, std::move(*listed));
    }
  } catch (const Error& error) {
    return only(finding_for(error));
  }
  return only({Code::no_wheel,
               Severity::warning,
               "pip's index has no wheel for this line, so it would start a source build",
               {},
               {{"Find a prebuilt wheel, and put its URL in the file.",
                 fitting_wheel_fix(target, requirement.str()).command}}});
}

std::vector<Input> open_inputs(Context& context, Environment& target) {
  const auto& options = context.options;
  std::vector<Input> inputs;
  const auto open_arguments = [&] {
    while (inputs.size() < options.inputs.size()) {
      inputs.push_back(open_wheel(context, target, {options.inputs[inputs.size()]}));
    }
  };
  // Local wheels are read while the Python starts. Remote ones wait for its pip's settings.
  const bool all_local =
      options.requirement_files.empty() && std::ranges::none_of(options.inputs, is_http);
  target =
      all_local ? gather_target(options.target, open_arguments) : gather_target(options.target);
  open_arguments();
  RequirementsFile file;
  for (const auto& path : options.requirement_files) {
    file.read(path);
  }
  const auto installed = target;
  if (target.python && !options.requirement_files.empty()) {
    target = with_pinned_torch(std::move(target), file);
  }

  for (const auto& line : file.lines) {
    if (target.python && line.requirement.applies(target.markers())) {
      inputs.push_back(open_line(context, file, line, target, installed));
    }
  }
  return inputs;
}

void judge(std::vector<Input>& inputs, CheckReport& report, const Options& options) {
  std::vector<WheelReader*> readers;
  for (auto& input : inputs) {
    if (input.reader && report.target.python) {
      readers.push_back(input.reader.get());
    } else if (input.reader) {
      input.result.findings.push_back(no_python_finding());
    }
  }
  if (!report.target.python && inputs.empty()) {
    report.findings.push_back(no_python_finding());
  }
  auto results = check_wheels(readers, report.target, options.strict, report.findings);
  auto next = results.begin();
  for (auto& [result, reader] : inputs) {
    if (reader && report.target.python) {
      result = std::move(*next++);
      if (options.probe) {
        append(result.findings, probe_wheel(*reader, result, report.target));
      }
      put_in_order(result.findings);
      if (is_project_name(result.name)) {
        suggest_another_wheel(result.findings, fitting_wheel_fix(report.target, result.name));
      }
    }
    for (const auto& fact : result.not_checked) {
      add_unique(report.not_checked, fact);
    }
    report.wheels.push_back(std::move(result));
  }
}

}  // namespace

int run_check(Context& context) {
  const auto& options = context.options;
  if (options.inputs.empty() && options.requirement_files.empty()) {
    fail_usage("check needs a wheel, its URL, or -r FILE",
               "To check what is installed, use `whlfit doctor`.");
  }
  CheckReport report;
  auto inputs = open_inputs(context, report.target);
  if (report.target.gpus.empty()) {
    report.not_checked.emplace_back("gpu");
  }
  judge(inputs, report, options);
  if (options.probe && report.target.gpus.empty()) {
    report.findings.push_back(undecided(Code::no_gpu, "there is no GPU here to probe"));
  }
  put_in_order(report.findings);

  if (options.json) {
    auto document = context.document(report.findings);
    add_keys(document, report);
    context.print(document);
  } else {
    if (verdict_of(report.findings) != Verdict::fits) {
      show_verdict(context.out, verdict_of(report.findings), "the environment");
    }
    show_findings(context.out, report.findings, options,
                  verdict_of(report.findings) != Verdict::fits ? 2 : 0);
    for (const auto& wheel : report.wheels) {
      if (!options.quiet || verdict_of(wheel.findings) != Verdict::fits) {
        show_wheel(
            context.out, wheel,
            wheel.location.ends_with(".whl") ? tidy_file_name(wheel.location) : wheel.location,
            options);
      }
    }
    if (!options.quiet) {
      show_target(context.out, report.target, report.not_checked);
    }
  }
  return exit_code_of(context, report);
}

}  // namespace whlfit
