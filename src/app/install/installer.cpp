// Drives the environment's own pip or uv in two steps: first the missing dependencies, with torch
// held by a constraints file, and then the wheels themselves with --no-deps.

#include "whlfit/app/install/installer.hpp"

#include "whlfit/app/install/proof.hpp"
#include "whlfit/app/install/snapshot.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/interrupt.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

namespace whlfit {

namespace {

using Step = InstallStepFailed::Step;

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

/// An environment without pip can still be served by uv, and one that uv made may have pip.
Installer installer_at_hand(const Environment& target) {
  const bool has_uv = !find_program("uv").empty();
  const bool has_pip = target.package("pip") != nullptr;
  if (has_uv != has_pip) {
    return has_uv ? Installer::uv : Installer::pip;
  }
  return installer_of(target);
}

Strings base_command(const Environment& target, const InstallOptions& options) {
  const auto installer = installer_at_hand(target);
  auto command = installer_command(installer, target, "install");
  if (options.offline) {
    command.emplace_back(installer == Installer::uv ? "--offline" : "--no-index");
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
      for (const auto& requirement : applicable(choice->candidate.facts.requires_dist(), markers)) {
        const auto have = target.version_of(requirement.name);
        const bool given = std::ranges::any_of(choices, [&](const Choice* other) {
          return other->candidate.file().name == requirement.name;
        });
        if (!given && !(requirement.name == k_torch && have) &&
            !(have && requirement.extras.empty() && requirement.specifier.allows(*have))) {
          add_unique(missing, requirement.str());
        }
      }
    }
  }
  return missing;
}

/// torch, and the packages that it would break without.
std::string held_versions(const Environment& target, const Knowledge& rules) {
  std::string lines;
  for (const auto& package : target.packages) {
    if (target.torch && rules.torch.holds(package.name)) {
      lines += package.name + "==" + package.version + "\n";
    }
  }
  if (target.torch && target.torch->version.minor() < rules.torch.numpy2_from &&
      target.version_of(k_numpy) < Version::of({2})) {
    lines += "numpy<2\n";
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

}  // namespace

void require_installable(const Environment& target, const InstallOptions& options) {
  if (!target.python || target.python->is_described()) {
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

std::vector<Strings> install_plan(const ResolveReport& report, const InstallOptions& options) {
  const auto [dependencies, wheels] = commands_for(report, options, "torch-as-installed.txt");
  return dependencies.empty() ? std::vector<Strings>{wheels} : std::vector{dependencies, wheels};
}

Problems install_all(const ResolveReport& report, const InstallOptions& options, const Cache& cache,
                     const Knowledge& rules) {
  const auto held = held_versions(report.target, rules);
  const auto constraints = cache.workspace(held) + "/constraints.txt";
  write_file(constraints, held);
  const auto commands = commands_for(report, options, constraints);

  Strings changing;
  for (const auto* choice : choices_of(report)) {
    changing.push_back(choice->candidate.file().name);
  }
  if (!commands.dependencies.empty()) {
    auto dry_run = commands.dependencies;
    dry_run.emplace_back("--dry-run");
    const auto outcome = run(dry_run, k_installer_limit);
    if (!outcome.ok() && !contains(outcome.err, "no such option")) {
      return {step_failed(Step::resolving, outcome)};
    }
    append(changing, packages_named_by(outcome));
  }

  const DeferredInterrupts deferred;
  Snapshot snapshot(report.target, changing);
  const auto installing = installer_at_hand(report.target) == Installer::uv ? Step::uv : Step::pip;
  Problems problems;
  try {
    for (const auto& command : {commands.dependencies, commands.wheels}) {
      if (!command.empty() && problems.empty() && !DeferredInterrupts::pending()) {
        if (const auto outcome = run(command, k_installer_limit); !outcome.ok()) {
          problems = {step_failed(installing, outcome)};
        }
      }
    }
    if (problems.empty() && !DeferredInterrupts::pending()) {
      problems = prove(choices_of(report), report.target, rules);
    }
  } catch (...) {
    snapshot.restore();
    throw;
  }
  if (has_failure(problems) || DeferredInterrupts::pending()) {
    snapshot.restore();
  }
  return problems;
}

}  // namespace whlfit
