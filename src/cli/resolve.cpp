#include "whlfit/base/encoding.hpp"
#include "whlfit/base/file.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/cli/context.hpp"
#include "whlfit/cli/json_view.hpp"
#include "whlfit/cli/text_view.hpp"
#include "whlfit/install/fetch.hpp"
#include "whlfit/install/installer.hpp"
#include "whlfit/net/url.hpp"
#include "whlfit/resolve/plan.hpp"
#include "whlfit/resolve/torch_choice.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// What resolve, download and install share: the requirements, resolved against one target.
struct Job {
  explicit Job(Context& context)
      : requirements(context.requirements()),
        target(with_pinned_torch(gather_target(context.options.target), requirements)),
        resolver(context.sources(target, requirements), context.options.full),
        report(resolve_all(resolver, requirements, target)) {}

  /// A wheel without the torch that it needs would mislead, so it is not handed over alone.
  void require_own_torch() {
    if (!report.torch_suggested) {
      return;
    }
    for (auto& finding : report.findings) {
      if (finding.code == Code::package_missing) {
        finding = undecided(
            finding.code, finding.message, {},
            {finding.fixes[0],
             {"Describe it with --torch, or ask for --format requirement, which includes it."}});
      }
    }
  }

  RequirementsFile requirements;
  Target target;
  Resolver resolver;
  ResolveReport report;
};

std::string requirement_line(const Choice& choice) {
  return Requirement{choice.candidate.file.name,
                     choice.extras,
                     {},
                     with_sha256(choice.url, choice.candidate.listed.sha256)}
      .str();
}

std::string toml_string(const std::string& text) {
  return Json(text).dump();
}

/// uv allows no #sha256 here, and records the hash in its lock file instead.
Strings as_uv_table(const ResolveReport& report, const std::string& pin, const std::string& index) {
  Strings lines;
  if (!pin.empty()) {
    append(lines,
           {"[tool.uv]", fmt::format("constraint-dependencies = [{}]", toml_string(pin)), ""});
  }
  lines.emplace_back("[tool.uv.sources]");
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    lines.push_back(fmt::format("{} = {{ {} }}", choice.candidate.file.name,
                                is_http(choice.url)
                                    ? "url = " + toml_string(choice.url)
                                    : "path = " + toml_string(local_path(choice.url))));
  }
  if (!index.empty()) {
    append(lines, {R"(torch = { index = "pytorch" })", "", "[[tool.uv.index]]",
                   R"(name = "pytorch")", "url = " + toml_string(index), "explicit = true"});
  }
  return lines;
}

Strings formatted(const ResolveReport& report, const std::string& format) {
  // A torch that is installed stays out of the answer; one that is only described or suggested goes
  // in.
  const auto& torch = report.target.torch;
  const bool with_torch = torch && torch->described && report.target.origin("torch") != "profile" &&
                          (report.torch_suggested || format == "dockerfile");
  const auto index = with_torch && !is_default_build(*torch, report.target.arch)
                         ? torch_rules().index + channel_of(*torch)
                         : "";
  const auto pin = with_torch ? "torch==" + torch->version.without_local().str() +
                                    (index.empty() ? "" : "+" + channel_of(*torch))
                              : "";
  if (format == "uv") {
    return as_uv_table(report, pin, index);
  }

  Strings lines;
  for (const auto& result : report.results) {
    const auto& choice = result.chosen.value();
    lines.push_back(format == "url" ? with_sha256(choice.url, choice.candidate.listed.sha256)
                                    : requirement_line(choice));
  }
  if (format == "requirement" && with_torch) {
    lines.insert(lines.begin(), pin);
  }
  if (format == "requirement" && !index.empty()) {
    lines.insert(lines.begin(), "--extra-index-url " + index);
  }
  if (format != "dockerfile") {
    return lines;
  }

  const std::string start = "RUN pip install --no-cache-dir ";
  Strings steps;
  if (with_torch) {
    steps.push_back(start + shell_quote(pin) + (index.empty() ? "" : " --index-url " + index));
  }
  steps.push_back(start + shell_command(lines));
  return steps;
}

/// `answer` goes to standard output, and only on success; all else is a remark.
int finish(Context& context, const ResolveReport& report, const std::function<Strings()>& answer,
           const Strings& plan = {}) {
  const int code = exit_code_of(context, report);
  if (context.options.json) {
    auto document = context.document(report.findings);
    add_keys(document, report);
    if (context.options.dry_run) {
      document.set("plan", plan);
    }
    context.print(document);
    return code;
  }
  show_resolutions(context.err, report, context.options);
  if (code == 0) {
    for (const auto& line : answer()) {
      context.out.line(line);
    }
  }
  return code;
}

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
  const auto torch = [](const Target& target) {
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

int run_resolve(Context& context) {
  Job job(context);
  if (context.options.format == "url") {
    job.require_own_torch();
  }
  return finish(context, job.report, [&] { return formatted(job.report, context.options.format); });
}

int run_download(Context& context) {
  Job job(context);
  job.require_own_torch();
  if (exit_code_of(context, job.report) == 0) {
    fetch_all(job.report, wanted_requirements(job.requirements, job.target), job.resolver,
              context.options.folder, [](const Candidate&) {});
  }
  return finish(context, job.report, [&] {
    Strings paths;
    for (const auto& result : job.report.results) {
      paths.push_back(result.chosen.value().path);
    }
    return paths;
  });
}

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
    const auto plan = going_well() ? install_plan(report, install) : Strings();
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
