#include "whlfit/check/doctor.hpp"

#include "whlfit/check/judge.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/resolve/remedy.hpp"

#include <fmt/format.h>

#include <optional>
#include <utility>

namespace whlfit {

namespace {

/// A profile holds no package's files, so they are read from its Python where that is here too.
Environment gather_with_packages(TargetOptions options) {
  auto target = gather_target(options);
  if (options.profile.empty() || !options.python.empty() || !target.python ||
      !is_file(target.python->executable)) {
    return target;
  }
  options.python = target.python->executable;
  return gather_target(options);
}

CheckReport examine(const Options& options) {
  auto target = gather_with_packages(options.target);
  if (!target.python) {
    return {target, {no_python_finding()}};
  }
  if (target.python->executable.empty() || target.origin("python") == "profile") {
    return {
        target,
        {undecided(Code::unverified, "the installed packages of that machine are not at hand", {},
                   {{"Add --python for an environment here, or run doctor on that machine."}})}};
  }
  Strings names;
  for (const auto& name : options.inputs) {
    names.push_back(Requirement::parse(name).name);
  }
  return examine_environment(std::move(target), names);
}

void show(Context& context, const CheckReport& report, const std::optional<Fix>& combined,
          const ProbeReport& probe) {
  const auto& options = context.options;
  auto& out = context.out;
  const auto verdict = verdict_of(report);
  if (options.quiet && verdict == Verdict::fits) {
    return;
  }
  size_t libraries = 0;
  size_t troubled = 0;
  for (const auto& wheel : report.wheels) {
    libraries += wheel.libraries.size();
    troubled += verdict_of(wheel.findings) != Verdict::fits ? 1 : 0;
  }
  const auto examined = fmt::format("{} in {}", counted(libraries, "library"),
                                    counted(report.wheels.size(), "package"));
  show_verdict(out, verdict,
               verdict == Verdict::fits ? "nothing is wrong with the " + examined
               : troubled > 0           ? fmt::format("{} of {} with native code", troubled,
                                                      counted(report.wheels.size(), "package"))
                                        : "the environment");
  show_findings(out, report.findings, options);
  for (auto wheel : report.wheels) {
    if (verdict_of(wheel.findings) == Verdict::fits && !options.verbose && options.inputs.empty()) {
      continue;
    }
    for (auto& finding : wheel.findings) {
      if (combined) {
        std::erase(finding.fixes, *combined);
      }
    }
    out.line();
    show_wheel(out, wheel, trim(wheel.name + " " + wheel.version), options);
  }
  if (verdict != Verdict::fits && !options.quiet) {
    out.line();
  }
  if (combined) {
    show_fix(out, *combined, 0);
  }
  if (options.quiet) {
    return;
  }
  show_devices(out, probe);
  show_target(out, report.target, report.not_checked);
}

}  // namespace

int run_doctor(Context& context) {
  const auto& options = context.options;
  auto report = examine(options);
  ProbeReport probe;
  if (options.probe) {
    probe = probe_devices(std::nullopt);
    probe_python(probe, report.target);
    append(report.findings, probe.findings);
    put_in_order(report.findings);
  }

  std::optional<Fix> combined;
  if (verdict_of(report) != Verdict::fits) {
    Resolver resolver(context.sources(report.target), false);
    Remedies remedies(resolver, report.target, Remedies::Keep::version);
    for (auto& wheel : report.wheels) {
      if (wheel.name != "torch") {
        remedies.mend(wheel.name, wheel.version, wheel.findings);
      }
    }
    combined = remedies.combine(report.wheels);
  }

  if (options.json) {
    auto document = context.document(report.findings);
    add_keys(document, report);
    if (options.probe) {
      add_keys(document, probe);
    }
    context.print(document);
  } else {
    show(context, report, combined, probe);
  }
  return exit_code_of(context, report);
}

}  // namespace whlfit
