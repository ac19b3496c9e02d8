// From options to a request, and from its report to text or JSON and an exit code.

#include "whlfit/cli/commands.hpp"

#include "whlfit/app/cache.hpp"
#include "whlfit/app/check.hpp"
#include "whlfit/app/check_project.hpp"
#include "whlfit/app/doctor.hpp"
#include "whlfit/app/env.hpp"
#include "whlfit/app/explain.hpp"
#include "whlfit/app/index.hpp"
#include "whlfit/app/inspect.hpp"
#include "whlfit/app/install.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/lock.hpp"
#include "whlfit/app/probe.hpp"
#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/app/upgrade.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/until_exit.hpp"
#include "whlfit/cli/misuse.hpp"
#include "whlfit/cli/options.hpp"
#include "whlfit/cli/terminal.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/render/answers.hpp"
#include "whlfit/render/json_report.hpp"
#include "whlfit/render/lock_text.hpp"
#include "whlfit/render/page.hpp"
#include "whlfit/render/text/sheet.hpp"
#include "whlfit/render/text_report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

/// Over several verdicts it is the first of 2, 1, 3 and 0 that occurs.
int exit_code(const std::vector<Verdict>& verdicts, const Options& options) {
  if (has(verdicts, Verdict::none)) {
    return 2;
  }
  if (has(verdicts, Verdict::incompatible) || (options.strict && has(verdicts, Verdict::risky))) {
    return 1;
  }
  return has(verdicts, Verdict::unknown) ? 3 : 0;
}

Detail detail_of(const Options& options) {
  if (options.quiet) {
    return Detail::quiet;
  }
  return options.verbose ? Detail::verbose : Detail::usual;
}

Settings settings_of(const Options& options, Terminal& err) {
  Settings settings{.target = options.target,
                    .sources = options.sources,
                    .mirrors = options.mirrors,
                    .rules_files = options.rules,
                    .selection = options.selection,
                    .cache_folder = options.cache_dir,
                    .cache_limit = static_cast<uint64_t>(options.cache_gigabytes * 1e9),
                    .offline = options.offline,
                    .strict = options.strict,
                    .full = options.full};
  if (options.command == "explain" || options.command == "doctor") {
    settings.connect_seconds = 2;
  }
  // For `serves`, which only the JSON of a check has.
  settings.target.wants_torch_gpu_code = options.command == "check" && options.json;
  if (options.action == "update") {
    settings.sources.freshness = Freshness::now;
  }
  if (options.verbose) {
    settings.trace = [&err](const std::string& request) { err.line(request, 0, Style::dim); };
  }
  if (!options.quiet) {
    settings.progress = err.progress();
  }
  return settings;
}

class Commands {
 public:
  Commands(const Options& options, Terminal& out, Terminal& err)
      : m_options(options), m_out(out), m_err(err), m_services(settings_of(options, err)) {}

  int run_check() {
    if (const auto projects = projects_to_check(); !projects.empty()) {
      const auto report = check_project(projects, m_services);
      return print(report, verdicts_in(report));
    }
    const auto report =
        check({m_options.inputs, m_options.requirement_files, m_options.probe}, m_services);
    return print(report, verdicts_in(report));
  }

  int run_doctor() {
    const DoctorRequest request{m_options.inputs, m_options.ignored, m_options.probe,
                                m_options.really_import};
    if (m_options.fix) {
      return print_install(doctor_fix(request, move_request(), m_services));
    }
    if (m_options.dry_run || m_options.yes) {
      fail_usage("--dry-run and --yes go with --fix", "Without --fix, doctor changes nothing.");
    }
    const auto report = doctor(request, m_services);
    return print(report, verdicts_in(report));
  }

  int run_upgrade() {
    return print_install(upgrade(m_options.to_torch, move_request(), m_services));
  }

  int run_lock() {
    auto projects = m_options.inputs;
    append(projects, m_options.requirement_files);
    const auto output = m_options.output == "-" ? "" : m_options.output;
    const auto report = lock({projects, output}, m_services);
    const int code = exit_code(verdicts_in(report), m_options);
    std::optional<std::string> text;
    if (code == 0) {
      // Installers take the paths of a requirements file from the current folder.
      text = lock_text(report, report.format == LockFormat::pylock ? dir_name(absolute_path(output))
                                                                   : current_folder());
    }
    if (text && !output.empty()) {
      write_named_file(output, *text);
    }
    if (m_options.json) {
      m_out.write(to_json(report, m_options.command, m_services.rules(), text));
    } else {
      show(report, screen());
      m_out.write(output.empty() ? text.value_or("") : "");
    }
    return code;
  }

  int run_resolve() {
    const std::map<std::string, AnswerFormat> formats{{"url", AnswerFormat::url},
                                                      {"requirement", AnswerFormat::requirement},
                                                      {"uv", AnswerFormat::uv},
                                                      {"dockerfile", AnswerFormat::dockerfile}};
    const auto format = formats.at(m_options.format);
    auto request = resolve_request();
    request.may_include_torch = format != AnswerFormat::url;
    request.gives_one_url_each = format == AnswerFormat::url;
    const auto report = resolve(request, m_services);
    return print_with_answer(report, [&] {
      return answer_lines(report, format,
                          format == AnswerFormat::uv ? nearest_uv_tables() : UvTables(),
                          m_services.rules());
    });
  }

  int run_download() {
    if (m_options.folder.empty()) {
      fail_usage("--dest is empty", "Name a folder, or leave the option out.");
    }
    const auto report = download(resolve_request(), m_options.folder, m_services);
    return print_with_answer(report, [&] { return downloaded_paths(report); });
  }

  int run_install() {
    const bool has_inputs = !m_options.inputs.empty() || !m_options.requirement_files.empty();
    if (m_options.recover && has_inputs) {
      fail_usage("--recover installs nothing", "Leave it out: every install recovers first.");
    }
    if (m_options.recover && m_options.dry_run) {
      fail_usage("--recover has no dry run",
                 "`whlfit doctor` says whether there is anything to undo.");
    }
    auto request = install_request();
    request.wheels = m_options.recover ? ResolveRequest() : resolve_request();
    request.only_recover = m_options.recover;
    return print_install(install(request, m_services));
  }

  int run_explain() {
    if (m_options.inputs.size() > 1) {
      fail_usage("explain reads one file", "Pipe several into it with cat.");
    }
    const auto input = m_options.inputs.empty() ? "-" : m_options.inputs[0];
    if (input == "-" && isatty(STDIN_FILENO) != 0) {
      m_err.line("Paste the error, then press Ctrl-D.", 0, Style::dim);
    }
    const auto report = explain({input}, m_services);
    return print(report, {report.packages.empty() ? Verdict::unknown : Verdict::fits});
  }

  int run_probe() {
    const auto announce = [&] {
      if (!m_options.quiet && m_err.is_interactive()) {
        m_err.line("Trying torch's attention back ends; --no-python skips this.", 0, Style::dim);
      }
    };
    const auto report = probe({m_options.device, !m_options.no_python, announce}, m_services);
    return print(report, {verdict_of(report.findings)});
  }

  int run_inspect() {
    const auto report = inspect(m_options.inputs, m_services);
    std::vector<Verdict> verdicts;
    for (const auto& wheel : report.wheels) {
      verdicts.push_back(verdict_of(wheel.findings));
    }
    return print(report, verdicts);
  }

  int run_env() {
    return print(describe_environment({.as_profile = m_options.json}, m_services), {});
  }

  int run_cache() {
    if (!m_options.inputs.empty()) {
      fail_usage(
          fmt::format("cache {} takes no argument '{}'", m_options.action, m_options.inputs[0]));
    }
    return print(manage_cache(m_options.action, m_services.settings), {});
  }

  int run_index() {
    constexpr std::array k_actions{IndexAction::list, IndexAction::matrix, IndexAction::update,
                                   IndexAction::export_file};
    const auto action = *std::ranges::find_if(
        k_actions, [&](IndexAction one) { return name_of(one) == m_options.action; });
    const auto report =
        survey_index({action, m_options.inputs, m_options.missing, m_options.output}, m_services);
    if (!m_options.json) {
      m_out.write(report.exported);
    }
    return print(report, {verdict_of(report.findings)});
  }

 private:
  ResolveRequest resolve_request() const {
    if (m_options.inputs.empty() && m_options.requirement_files.empty()) {
      fail_usage(fmt::format("{} needs a package, or -r FILE", m_options.command),
                 fmt::format("For example: `whlfit {} flash-attn`.", m_options.command));
    }
    return {m_options.inputs, m_options.requirement_files};
  }

  /// Empty where only wheels, or the lines of requirements files, are to be checked.
  Strings projects_to_check() const {
    const auto is_of_other_kind = [](const std::string& path) {
      return is_folder(path) || project_kind_of(path) != ProjectKind::requirements;
    };
    if (std::ranges::none_of(m_options.inputs, looks_like_project) &&
        std::ranges::none_of(m_options.requirement_files, is_of_other_kind)) {
      return {};
    }
    if (m_options.probe || !std::ranges::all_of(m_options.inputs, looks_like_project)) {
      fail_usage("a project is checked by itself, with no wheel beside it and no --probe");
    }
    auto projects = m_options.inputs;
    append(projects, m_options.requirement_files);
    return projects;
  }

  InstallRequest install_request() const {
    return {.allowed_publishers = m_options.allowed_publishers,
            .allowed_builds = m_options.allowed_builds,
            .dry_run = m_options.dry_run,
            .break_system_packages = m_options.break_system_packages,
            .ask_consent = [this](const Candidate& candidate) { return ask_consent(candidate); },
            .watcher = watcher()};
  }

  MoveRequest move_request() {
    MoveRequest request{install_request(), m_options.yes || can_ask()};
    if (!m_options.yes) {
      request.install.confirm = [this] { return ask("Make these changes?"); };
    }
    request.on_choice = [this](const ResolveReport& report) {
      if (!m_options.quiet && !m_options.json) {
        show_choice(report, screen());
      }
    };
    return request;
  }

  int print_install(const InstallReport& report) {
    return print_with_answer(report, [&] {
      return m_options.quiet && !report.plan ? Strings() : installed_or_planned(report);
    });
  }

  Screen screen() { return {m_out, m_err, detail_of(m_options), m_services.rules()}; }

  bool can_ask() const { return m_err.is_interactive() && isatty(STDIN_FILENO) != 0; }

  bool ask(const std::string& question) const {
    m_err.write(question + " [y/N] ");
    std::string reply;
    return std::getline(std::cin, reply) && has(Strings{"y", "yes"}, lower(trim(reply)));
  }

  Watcher watcher() const {
    const bool is_shown = !m_options.quiet && !m_options.json;
    const auto started = std::make_shared<std::chrono::steady_clock::time_point>();
    return {
        .on_phase =
            [=, this](Phase phase) {
              *started = std::chrono::steady_clock::now();
              if (is_shown) {
                m_err.line(phase_line(phase), 0, Style::dim);
              }
            },
        .on_plan =
            [=, this](const Changes& changes) {
              const bool will_ask =
                  m_options.command != "install" && !m_options.yes && !m_options.dry_run;
              for (const auto& line : is_shown || will_ask ? change_lines(changes) : Strings()) {
                m_err.line(line);
              }
            },
        .on_tick =
            [=, this](std::string_view last_line) {
              const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(
                  std::chrono::steady_clock::now() - *started);
              if (!m_options.quiet && elapsed.count() > 0) {
                m_err.status(fmt::format("{:>4} s  {}", elapsed.count(), last_line));
              }
            }};
  }

  std::optional<bool> ask_consent(const Candidate& candidate) const {
    if (!can_ask()) {
      return std::nullopt;
    }
    m_err.paragraph(consent_question(candidate));
    return ask("Install it?");
  }

  /// Returns the exit code.
  template <typename Report>
  int print(const Report& report, const std::vector<Verdict>& verdicts) {
    if constexpr (requires { report.target.libraries; }) {
      keep_until_exit(report.target.libraries);
    }
    if (m_options.json) {
      m_out.write(to_json(report, m_options.command, m_services.rules()));
    } else {
      show(report, screen());
    }
    return exit_code(verdicts, m_options);
  }

  /// A script takes whatever is on standard output, so the answer goes there only on success.
  template <typename Report>
  int print_with_answer(const Report& report, const std::function<Strings()>& answer) {
    const int code = print(report, verdicts_in(report));
    for (const auto& line : code == 0 && !m_options.json ? answer() : Strings()) {
      m_out.line(line);
    }
    return code;
  }

  const Options& m_options;
  Terminal& m_out;
  Terminal& m_err;
  Services m_services;
};

}  // namespace

int run_command(const Options& options, Terminal& out, Terminal& err) {
  const std::map<std::string, int (Commands::*)()> by_name{
      {"cache", &Commands::run_cache},     {"check", &Commands::run_check},
      {"doctor", &Commands::run_doctor},   {"download", &Commands::run_download},
      {"env", &Commands::run_env},         {"explain", &Commands::run_explain},
      {"index", &Commands::run_index},     {"inspect", &Commands::run_inspect},
      {"install", &Commands::run_install}, {"probe", &Commands::run_probe},
      {"resolve", &Commands::run_resolve}, {"lock", &Commands::run_lock},
      {"upgrade", &Commands::run_upgrade}};
  if (has(Strings{"resolve", "download", "install", "doctor", "inspect"}, options.command)) {
    require_no_project(options.inputs, options.command);
  }
  if (!options.target.image.empty()) {
    require_use_of_image(options);
  }
  Commands commands(options, out, err);
  return (commands.*by_name.at(options.command))();
}

int report_failure(const Error& error, const Options& options, Terminal& out, Terminal& err) {
  // The user's rules may be what failed.
  const Knowledge rules;
  const auto report = failure_report(error);
  if (options.json) {
    out.write(to_json(report, options.command, rules));
  } else {
    show(report, {out, err, Detail::usual, rules});
  }
  return exit_code({verdict_of(report.findings)}, options);
}

}  // namespace whlfit
