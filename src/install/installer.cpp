#include "whlfit/install/installer.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/install/snapshot.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ranges>
#include <string>
#include <vector>

namespace whlfit {

namespace {

constexpr std::chrono::hours k_installer_limit{3};

std::vector<const Choice*> choices_of(const ResolveReport& report) {
  std::vector<const Choice*> choices;
  for (const auto& result : report.results) {
    if (result.chosen) {
      choices.push_back(&*result.chosen);
    }
  }
  return choices;
}

Strings base_command(const Environment& target, const InstallOptions& options) {
  auto command = installer_command(target, "install");
  // An environment without pip can still be served by uv, and one that uv made may have pip.
  const bool has_uv = !find_program("uv").empty();
  if (command[0] == "uv" && !has_uv && target.package("pip") != nullptr) {
    command = {target.python.value().executable, "-m", "pip", "install"};
  } else if (command[0] != "uv" && has_uv && target.package("pip") == nullptr) {
    command = {"uv", "pip", "install", "--python", target.python.value().executable};
  }
  if (options.offline) {
    command.emplace_back(command[0] == "uv" ? "--offline" : "--no-index");
  }
  if (options.break_system_packages) {
    command.emplace_back("--break-system-packages");
  }
  return command;
}

/// Those that are not met already, leaving out torch and the wheels themselves.
Strings missing_dependencies(const std::vector<const Choice*>& choices, const Environment& target) {
  Strings missing;
  for (const auto* choice : choices) {
    Strings extras = choice->extras;
    extras.emplace_back();
    for (const auto& extra : extras) {
      auto markers = target.markers();
      markers["extra"] = extra;
      for (const auto& requirement : applicable(choice->requires_dist, markers)) {
        const auto have = target.version_of(requirement.name);
        const bool given = std::ranges::any_of(choices, [&](const Choice* other) {
          return other->candidate.file.name == requirement.name;
        });
        if (!given && !(requirement.name == "torch" && have) &&
            !(have && requirement.extras.empty() && requirement.specifier.allows(*have))) {
          add_unique(missing, requirement.str());
        }
      }
    }
  }
  return missing;
}

/// torch, and the packages that it would break without.
std::string held_versions(const Environment& target) {
  std::string lines;
  for (const auto& package : target.packages) {
    if (target.torch && (package.name == "torch" || package.name == "triton" ||
                         package.name.starts_with("nvidia-"))) {
      lines += package.name + "==" + package.version + "\n";
    }
  }
  return lines;
}

struct Commands {
  Strings dependencies;  ///< Empty where there are none to install.
  Strings wheels;
};

Commands commands_for(const ResolveReport& report, const InstallOptions& options,
                      const std::string& constraints) {
  const auto choices = choices_of(report);
  Commands commands{{}, base_command(report.target, options)};
  if (const auto missing = missing_dependencies(choices, report.target); !missing.empty()) {
    commands.dependencies = commands.wheels;
    for (const auto& folder : options.find_links) {
      append(commands.dependencies, {"--find-links", folder});
    }
    append(commands.dependencies, {"--constraint", constraints});
    append(commands.dependencies, missing);
  }
  append(commands.wheels, {"--no-deps", "--force-reinstall"});
  for (const auto* choice : choices) {
    commands.wheels.push_back(choice->path.empty() ? choice->url : choice->path);
  }
  return commands;
}

Finding step_failed(const std::string& step, const Outcome& outcome,
                    Code code = Code::install_failed) {
  Finding finding{code, Severity::error,
                  fmt::format("{} {}; the environment is as it was", step, outcome.ending())};
  const auto lines = split(trim(outcome.err), '\n');
  for (const auto line : lines | std::views::drop(std::max<size_t>(lines.size(), 6) - 6)) {
    if (!trim(line).empty()) {
      finding.evidence.emplace_back(trim(line).substr(0, 600));
    }
  }
  return finding;
}

/// From pip's "Would install a-1 b-2" and uv's " + a==1".
Strings packages_named_by(const Outcome& dry_run) {
  Strings names;
  for (const auto& word : words(cut(cut(dry_run.out, "Would install ").second, "\n").first)) {
    names.push_back(normal_name(word.substr(0, word.rfind('-'))));
  }
  for (const auto line : split(dry_run.err, '\n')) {
    if (line.starts_with(" + ")) {
      names.push_back(normal_name(line.substr(3, line.find_first_of("= @", 3) - 3)));
    }
  }
  return names;
}

Findings prove(const ResolveReport& report) {
  auto target = report.target;
  target.packages = find_distributions(target.python.value().paths);
  Findings findings;
  Strings names;
  for (const auto* choice : choices_of(report)) {
    const auto& name = names.emplace_back(choice->candidate.file.name);
    const auto* package = target.package(name);
    if (package == nullptr) {
      return {{Code::install_failed, Severity::error,
               fmt::format("the installer put {} where this Python does not look", name)}};
    }
    if (std::ranges::any_of(choice->libraries, [](const LibraryResult& library) {
          return library.required && library.loads == false;
        })) {
      findings.push_back(
          {Code::unverified, Severity::note,
           fmt::format("{} was not imported, since it needs the NVIDIA driver", name)});
      continue;
    }
    Strings command{target.python->executable, "-c",
                    std::string(embedded("probes/import_check.py"))};
    if (target.torch) {
      command.emplace_back("torch");
    }
    for (const auto& module : choice->modules) {
      if (!has(std::array{"test", "tests", "docs", "examples", "benchmarks", "setup"}, module)) {
        command.push_back(module);
      }
    }
    for (const auto& library : choice->libraries) {
      if (library.required && library.standalone) {
        command.push_back(normal_path(join_path(package->site, installed_path(library.path))));
      }
    }
    if (const auto outcome = run(command, time_limit(300)); !outcome.ok()) {
      return {step_failed("importing " + name, outcome)};
    }
  }
  if (target.gpus.empty() || target.origins["gpus"] != "this machine") {
    return findings;
  }
  ProbeReport smoke{.devices = {{0, target.gpus[0]}}};
  probe_python(smoke, target, names);
  append(findings, smoke.findings);
  return findings;
}

}  // namespace

void require_installable(const Environment& target, const InstallOptions& options) {
  if (!target.python || target.python->executable.empty()) {
    fail_usage("there is no Python here to install into", "Name one with --python.");
  }
  if (target.python->externally_managed && !options.break_system_packages) {
    fail_usage(fmt::format("{} is externally managed: its packages belong to the system",
                           target.python->executable),
               "Make a virtual environment with `python3 -m venv .venv`, or pass "
               "--break-system-packages.");
  }
  if (target.package("pip") == nullptr && find_program("uv").empty()) {
    fail_usage(
        fmt::format("{} has no pip, and uv is not on PATH", target.python->executable),
        fmt::format("Give it pip with `{} -m ensurepip`.", shell_quote(target.python->executable)));
  }
}

Strings install_plan(const ResolveReport& report, const InstallOptions& options) {
  const auto [dependencies, wheels] = commands_for(report, options, "torch-as-installed.txt");
  return dependencies.empty() ? Strings{shell_command(wheels)}
                              : Strings{shell_command(dependencies), shell_command(wheels)};
}

Findings install_all(const ResolveReport& report, const InstallOptions& options,
                     const Cache& cache) {
  const auto held = held_versions(report.target);
  const auto constraints = cache.workspace(held) + "/constraints.txt";
  write_file(constraints, held);
  const auto commands = commands_for(report, options, constraints);

  Strings changing;
  for (const auto* choice : choices_of(report)) {
    changing.push_back(choice->candidate.file.name);
  }
  if (!commands.dependencies.empty()) {
    auto dry_run = commands.dependencies;
    dry_run.emplace_back("--dry-run");
    const auto outcome = run(dry_run, k_installer_limit);
    if (!outcome.ok() && !contains(outcome.err, "no such option")) {
      return {step_failed("resolving its dependencies with torch held in place", outcome)};
    }
    append(changing, packages_named_by(outcome));
  }

  const DeferredInterrupts deferred;
  Snapshot snapshot(report.target, changing);
  Findings findings;
  for (const auto& command : {commands.dependencies, commands.wheels}) {
    if (!command.empty() && findings.empty() && !DeferredInterrupts::pending()) {
      if (const auto outcome = run(command, k_installer_limit); !outcome.ok()) {
        findings = {step_failed(command[0] == "uv" ? "uv" : "pip", outcome)};
      }
    }
  }
  if (findings.empty() && !DeferredInterrupts::pending()) {
    findings = prove(report);
  }
  if (first_error(findings) != nullptr || DeferredInterrupts::pending()) {
    snapshot.restore();
  }
  return findings;
}

}  // namespace whlfit
