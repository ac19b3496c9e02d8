#include "whlfit/app/install/installer.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/holds.hpp"

#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {

Strings Question::build_options() const {
  if (has(may_build, ":all:")) {
    return {};
  }
  Strings options{"--only-binary=:all:"};
  for (const auto& name : may_build) {
    options.push_back("--no-binary=" + name);
  }
  return options;
}

std::string Question::text() const {
  return fmt::format("{}\n{}\n{}\n{} {} {} {}", requirements_text(*this), join(constraints, "\n"),
                     join(may_build, " "), join(indexes.trusted_hosts, " "), indexes.offline,
                     has_dependencies, allows_prereleases);
}

void InstallerDriver::start_plan(const Question& question) {
  m_question = question;
  if (auto text = question.text(); text != m_started) {
    drop_plan();
    ask();
    m_started = std::move(text);
  }
}

void InstallerDriver::drop_plan() {
  m_started.clear();
  m_child.reset();
  stop_own_work();
  m_stage.clear();
}

InstallerDriver::Answer InstallerDriver::plan(const Question& question) {
  start_plan(question);
  m_started.clear();
  return read_answer();
}

InstallerDriver::Answer InstallerDriver::failed(Outcome outcome) const {
  const auto says = [&](const Strings& phrases) { return mentions_any(outcome.err, phrases); };
  auto fault = Answer::Fault::other;
  if (says(m_rules.install.outages)) {
    fault = Answer::Fault::outage;
  } else if (says(m_rules.install.damaged_wheel)) {
    fault = Answer::Fault::damaged_wheel;
  } else if (says(m_rules.install.no_solution)) {
    fault = Answer::Fault::no_solution;
  }
  return {.failure = std::move(outcome), .fault = fault};
}

std::string InstallerDriver::write_input(const std::string& name, const std::string& text) const {
  auto path = join_path(m_stage.folder("input"), name);
  write_file(path, text);
  return path;
}

void InstallerDriver::start_installer(const Strings& command, Variables variables) {
  stop_if_interrupted();
  variables.insert(m_question.indexes.variables.begin(), m_question.indexes.variables.end());
  variables["TMPDIR"] = m_stage.folder("temporary");
  variables["NO_COLOR"] = "1";
  variables["FORCE_COLOR"] = variables["CLICOLOR_FORCE"] = std::nullopt;
  variables["COLUMNS"] = "1000";
  m_child.emplace(command, variables);
}

Outcome InstallerDriver::wait_for_installer(const std::function<void()>& on_tick) {
  constexpr std::chrono::hours k_limit{3};
  auto watcher = m_watcher;
  watcher.on_tick = [&](std::string_view line) {
    on_tick();
    m_watcher.on_tick(line);
  };
  return wait_watched(m_child.value(), k_limit, watcher);
}

Outcome InstallerDriver::run_installer(const Strings& command, Variables variables,
                                       const std::function<void()>& on_tick) {
  start_installer(command, std::move(variables));
  return wait_for_installer(on_tick);
}

std::unique_ptr<InstallerDriver> drive_installer(const Environment& target,
                                                 const Destination& destination, Stage& stage,
                                                 const Watcher& watcher, const Knowledge& rules) {
  const auto drive = installer_at_hand(target, destination) == Installer::uv ? drive_uv : drive_pip;
  return drive(target, destination, stage, watcher, rules);
}

std::string requirement_line(const Choice& wheel, bool with_hash) {
  const Requirement requirement{
      .name = wheel.candidate.file().name, .extras = wheel.extras, .url = file_url(wheel.path)};
  return requirement.str() + (with_hash ? " --hash=sha256:" + wheel.candidate.listed.sha256 : "");
}

std::string requirements_text(const Question& question) {
  auto text = question.indexes.lines();
  for (const auto* wheel : question.wheels) {
    text += requirement_line(*wheel, question.has_hashes) + "\n";
  }
  for (const auto& requirement : question.along) {
    text += requirement + "\n";
  }
  return text;
}

Distribution as_installer_sees(const Distribution& package, const UnmetNeeds& unmet) {
  auto seen = package;
  seen.requires_dist.clear();
  for (const auto& line : package.requires_dist) {
    try {
      auto requirement = Requirement::parse(line);
      const bool is_left_out =
          unmet.contains(package.name) && has(unmet.at(package.name), requirement.str());
      // A copy that is installed will do for one that a URL names.
      requirement.url.clear();
      if (!is_left_out) {
        seen.requires_dist.push_back(
            requirement.str() + (requirement.marker.empty() ? "" : " ; " + requirement.marker));
      }
    } catch (const Error&) {
      continue;  // Installers refuse to plan around a bad line in old metadata.
    }
  }
  return seen;
}

std::string url_of_origin(const JsonView& origin) {
  auto url = origin["url"].text();
  if (const auto repository = origin["vcs_info"]; repository.present()) {
    url = fmt::format("{}+{}@{}", repository["vcs"].text(), url, repository["commit_id"].text());
  }
  if (origin["subdirectory"].present()) {
    return url + "#subdirectory=" + origin["subdirectory"].text();
  }
  const auto hash = origin["archive_info"]["hash"].text();
  return hash.starts_with("sha256=") ? url + "#" + hash : url;
}

Problem installer_breakdown(const InstallerDriver::Answer& answer, const Environment& target,
                            const Destination& destination) {
  const auto& outcome = answer.failure.value();
  const auto evidence = last_lines(outcome.err, k_installer_lines);
  if (answer.fault == InstallerDriver::Answer::Fault::damaged_wheel) {
    return problem_for(Error(Error::Kind::corrupt, "the wheel of a dependency is damaged"))
        .with(evidence);
  }
  if (answer.fault == InstallerDriver::Answer::Fault::outage) {
    return {DependenciesUnavailable{}, Certainty::open, evidence};
  }
  return {InstallerFailed{installer_at_hand(target, destination), outcome.ending()},
          Certainty::observed, evidence};
}

std::string_view conflict_in(const Outcome& outcome) {
  // pip explains a conflict on standard output, before its general advice.
  const auto causes =
      cut(cut(outcome.out, "The conflict is caused by:").second, "To fix this").first;
  if (!trim(causes).empty()) {
    return cut(causes, "Additionally, some").first;
  }
  // uv's hints are about options of its own, but for those that name a flaw in a wheel.
  static const Regex own_hint("hint: (?!Metadata for|The structure of)");
  const auto hint = own_hint.search(outcome.err);
  return std::string_view(outcome.err).substr(0, hint ? hint->begin : std::string_view::npos);
}

}  // namespace whlfit
