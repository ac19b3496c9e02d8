#include "whlfit/base/encoding.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/cli/answers.hpp"
#include "whlfit/cli/resolve_job.hpp"
#include "whlfit/install/fetch.hpp"
#include "whlfit/install/installer.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/resolve/plan.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

namespace whlfit {

namespace {

void approve_publisher(Context& context, const Candidate& candidate) {
  auto& allowed = context.options.allowed_publishers;
  if (candidate.official || !candidate.from_built_in_source ||
      std::ranges::any_of(allowed, [&](const std::string& name) {
        return lower(name) == lower(candidate.publisher);
      })) {
    return;
  }
  if (context.err.is_interactive() && isatty(STDIN_FILENO) != 0) {
    context.err.paragraph(
        fmt::format("{} is published by {}, not by its own project. whlfit checks that a wheel "
                    "works, not that it is safe.",
                    candidate.file.file_name, candidate.publisher));
    context.err.write("Install it? [y/N] ");
    if (std::string reply;
        std::getline(std::cin, reply) && has(Strings{"y", "yes"}, lower(trim(reply)))) {
      allowed.push_back(candidate.publisher);
      return;
    }
  }
  fail_usage(fmt::format("the wheel that fits is published by {}, a third party, and installing it "
                         "needs your consent",
                         candidate.publisher),
             fmt::format("Pass --allow-publisher {}, or --official-only.",
                         shell_quote(candidate.publisher)));
}

/// Options may repeat what is true of the real target, but not contradict it.
void take_real_target(Options& options) {
  auto& given = options.target;
  auto real_options =
      TargetOptions{.python = given.python, .gpus = given.gpus, .driver = given.driver};
  const auto real = gather_target(real_options);
  require_installable(real, {.break_system_packages = options.break_system_packages});
  auto claimed = given.profile.empty() ? real : gather_target(given);
  apply_options(claimed, given);
  const auto contradicts = [](const char* fact, const std::string& said, const std::string& is) {
    if (said != is) {
      fail_usage(fmt::format("the options say {} {}, but the environment to install into has {}",
                             fact, said, is),
                 "Use `whlfit download` to fetch wheels for another machine.");
    }
  };
  const auto torch = [](const Environment& target) {
    return target.torch ? fmt::format("{}+{} ({})", target.torch->version.without_local().str(),
                                      channel_of(*target.torch),
                                      abi_name(target.torch->cxx11_abi.value_or(true)))
                        : "none";
  };
  contradicts("Python", claimed.python ? claimed.python->abi : "none", real.python.value().abi);
  contradicts("torch", torch(claimed), torch(real));
  contradicts("glibc", claimed.libc.value_or(Version()).str(), real.libc.value_or(Version()).str());
  contradicts("processor", claimed.arch, real.arch);

  given = real_options;
}

}  // namespace

int run_install(Context& context) {
  auto& options = context.options;
  take_real_target(options);
  Job job(context);
  auto& report = job.report;
  job.require_own_torch();
  if (job.target.torch && job.target.torch->described) {
    report.findings.push_back(
        {Code::torch_replaced,
         Severity::error,
         fmt::format(
             "torch {} is asked for and is not the one installed, and whlfit leaves torch alone",
             job.target.torch->version.str()),
         {},
         {{"Install it first.", torch_install_command(job.target, *job.target.torch)}}});
  }
  if (job.target.torch && wanted_requirements(job.requirements, job.target).at(0).name == "torch") {
    fail_usage("whlfit leaves torch alone", "Change torch with pip or uv.");
  }

  InstallOptions install{options.offline, options.break_system_packages};
  for (const auto* list : {&options.sources.indexes, &options.sources.extra_indexes}) {
    for (const auto& index : *list) {
      if (is_folder(index)) {
        install.find_links.push_back(index);
      }
    }
  }
  const auto going_well = [&] { return exit_code_of(context, report) == 0; };
  if (options.dry_run) {
    auto plan = going_well() ? install_plan(report, install) : Strings();
    return finish(context, report, [&] { return plan; }, plan);
  }

  if (going_well()) {
    fetch_all(report, wanted_requirements(job.requirements, job.target), job.resolver, {},
              [&](const Candidate& candidate) { approve_publisher(context, candidate); });
  }
  if (going_well()) {
    if (!options.quiet && !options.json) {
      context.err.line("Installing, then importing to prove it...", 0, Style::dim);
    }
    append(report.findings, install_all(report, install, context.network().cache));
  }
  Strings installed;
  Strings lines;
  for (const auto& result : going_well() ? report.results : std::vector<Resolution>()) {
    const auto& choice = result.chosen.value();
    installed.push_back(fmt::format("installed {} {}", choice.candidate.file.name,
                                    choice.candidate.file.version.str()));
    lines.push_back(requirement_line(choice));
  }
  if (!lines.empty() && !job.target.python.value().uv_project.empty()) {
    report.findings.push_back({Code::unverified,
                               Severity::note,
                               "this is a uv project, and `uv sync` would undo the install",
                               {},
                               {{"Add it to the project.", install_command(job.target, lines)}}});
  }
  put_in_order(report.findings);
  return finish(context, report, [&] { return options.quiet ? Strings() : installed; });
}

}  // namespace whlfit
