#include "whlfit/app/check_project.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/project/job.hpp"
#include "whlfit/app/project/rest.hpp"
#include "whlfit/app/project/set_judge.hpp"
#include "whlfit/app/project/stale_lock.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/uv_settings.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/served_together.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>

namespace whlfit {

namespace {

using From = LockedPackage::From;

class ProjectCheck {
 public:
  explicit ProjectCheck(const ProjectJob& job)
      : m_job(job),
        m_rules(job.rules),
        m_target(job.target),
        m_problems(job.problems),
        m_file(job.requirements) {}

  ProjectReport run() {
    ProjectReport report{{m_target}, m_job.files[0]};
    if (auto set = m_target.python && !has_failure(m_problems) ? find_set() : std::nullopt) {
      SetJudge judge(m_job);
      judge.complete(*set);
      take_torch(*set, report);
      add_packages(*set, judge.judge(*set, m_target, {}), report);
    }
    report.target = m_target;
    report.findings = findings_of(m_problems);
    if (!m_target.has_any_gpu()) {
      add_unique(report.not_checked, Unchecked::gpu);
    }
    return report;
  }

 private:
  /// A project is mended in its files, so no install is advised.
  Findings findings_of(const Problems& problems) const {
    auto findings = findings_for(
        problems, m_job.services.settings.strict ? Purpose::check_strictly : Purpose::check,
        m_target, m_rules);
    for (auto& finding : findings) {
      std::erase_if(finding.fixes,
                    [](const Action& fix) { return !std::holds_alternative<SetVariable>(fix); });
    }
    return findings;
  }

  std::optional<PackageSet> find_set() {
    const auto& file = m_job.files[0];
    const auto kind = project_kind_of(file);
    if (m_job.files.size() > 1 || (kind != ProjectKind::uv_lock && kind != ProjectKind::pylock)) {
      const auto folder = uv_folder_of(file);
      const auto lock = folder.empty() ? "" : uv_workspace_of(folder) + "/uv.lock";
      return resolve(is_file(lock) ? versions_in_lock(lock) : std::map<std::string, Version>());
    }
    return with_installed(
        read_lock_file(file, m_job.services.settings.selection, m_target.markers()));
  }

  PackageSet with_installed(PackageSet set) const {
    for (auto& package : set) {
      const bool is_there = package.version && m_target.package(package.name) != nullptr &&
                            m_target.version_of(package.name) == package.version;
      package = is_there ? LockedPackage{package.name, package.version, From::installed} : package;
    }
    return set;
  }

  Fixed wheel_at(const Requirement& line, const Judge& judge) {
    auto& supply = m_job.services.supply(m_job.target, m_job.requirements);
    auto wheel = named_by_user(line, supply, m_rules);
    supply.read_metadata(wheel);
    // The resolver is shown no Requires-Python.
    for (const auto& problem : judge.assess_name(wheel.facts).problems) {
      if (problem.code() == Code::wheel_tag) {
        m_problems.push_back(problem.with({Named{Named::As::text, wheel.file().file_name}}));
      }
    }
    return fixed_by_url(wheel);
  }

  /// One that comes from conda, from uv's torch-backend or from an option is taken as it is told.
  std::optional<Fixed> told_torch(const InstallerSettings& settings) const {
    auto torch =
        m_target.torch.origin() == Origin::option ? std::optional(*m_target.torch) : std::nullopt;
    if (!torch && (has(m_file.from_conda, k_torch) || settings.has_torch_backend)) {
      const auto asked = AskedVersions(m_file, m_target).of(k_torch);
      const auto all = torches_within(asked, torch_channel_of(m_file, settings), m_target, m_rules);
      torch = all.empty() ? std::nullopt : std::optional(all[0]);
    }
    return torch ? std::optional(Fixed{{.name = std::string(k_torch),
                                        .version = torch->version,
                                        .from = From::installed}})
                 : std::nullopt;
  }

  std::optional<PackageSet> resolve(const std::map<std::string, Version>& preferred) {
    const auto settings = m_job.services.installer(m_job.target, m_file);
    RestQuestion question{.constraints = m_file.constraints, .preferred = preferred};
    if (const auto torch = told_torch(settings)) {
      (m_target.torch.origin() == Origin::option ? question.at_hand : question.fixed)
          .push_back(*torch);
    }
    // `uv sync` resolves with no regard for what is installed.
    const bool is_synced = project_kind_of(m_job.files[0]) == ProjectKind::pyproject &&
                           !uv_folder_of(m_job.files[0]).empty();
    for (const auto& package : m_target.packages) {
      if (const auto version = Version::parse(package.version);
          version && is_project_name(package.name) && !is_synced) {
        question.at_hand.push_back(
            {{package.name, version, From::installed}, package.requires_dist});
      }
    }
    const Judge judge(m_job.empty_target(), m_rules);
    for (const auto& [place, line, editable] : m_file.lines) {
      if (has(m_file.from_conda, line.name) && line.name != k_torch) {
        continue;
      }
      question.lines.push_back(line);
      const bool is_new = std::ranges::none_of(
          question.fixed,
          [&, &name = line.name](const Fixed& one) { return one.package.name == name; });
      if (is_new && !line.url.empty() && !names_sources(line)) {
        question.fixed.push_back(wheel_at(line, judge));
      }
    }
    auto answer = RestResolver(m_job, false).resolve(question);
    if (answer.failure) {
      m_problems.push_back(*answer.failure);
      return std::nullopt;
    }
    return is_synced ? with_installed(std::move(answer.packages)) : std::move(answer.packages);
  }

  void take_torch(const PackageSet& set, ProjectReport& report) {
    const auto* package = find_package(set, k_torch);
    if (package == nullptr || !package->version ||
        (package->from == From::installed && m_target.torch &&
         m_target.version_of(k_torch) == package->version)) {
      return;
    }
    if (m_target.torch) {
      report.torch_change = {std::string(k_torch), m_target.torch->version.str(),
                             package->version->str()};
    }
    m_target = with_described_torch(
        std::move(m_target), describe_torch(*package->version, m_job.target.platform(), m_rules),
        Origin::requirements, m_rules);
  }

  Problems problems_of(const LockedPackage& package, const Judged& judged,
                       const ProjectReport& report) const {
    auto problems = judged.problems;
    if (package.name == k_torch && report.torch_change) {
      problems.emplace_back(
          LineReplacesTorch{Version::require(report.torch_change->from), package.version.value()},
          Certainty::possible);
    }
    if (m_file.requires_hashes && package.from <= From::url &&
        m_file.hashes_for(package.name).empty()) {
      problems.emplace_back(HashNotGiven{package.name}, Certainty::certain);
    }
    if (has_cause<HashNotAllowed>(problems)) {
      return problems;
    }
    if (package.is_built() && package.sources.url.empty()) {
      problems.emplace_back(StartsSourceBuild{.requirement = package.name, .lacks_sources = true},
                            Certainty::certain);
    } else if (package.is_built()) {
      const auto build = about_build(
          package, package.from == From::index && m_rules.is_bound_to_torch(package.name));
      const auto uv_folder = uv_folder_of(m_job.files[0]);
      const bool has_torch =
          m_job.target.torch || has(m_file.from_conda, k_torch) ||
          (!uv_folder.empty() && builds_with_more(uv_folder + "/pyproject.toml", package.name));
      problems.push_back(package.build.imports_torch && !has_torch ? build.with(Certainty::certain)
                                                                   : build);
      if (!package.build.requires_dist && package.commit.empty() &&
          project_kind_of(m_job.files[0]) != ProjectKind::uv_lock) {
        problems.emplace_back(DependenciesUnknown{}, Certainty::possible);
      }
    }
    return problems;
  }

  void add_packages(const PackageSet& set, JudgedSet judged, ProjectReport& report) {
    for (size_t index = 0; index < set.size(); ++index) {
      const auto& package = set[index];
      auto& one = judged.packages[index];
      const auto& place = package.wheels.empty() ? package.sources : package.wheels[0];
      auto findings = findings_of(problems_of(package, one, report));
      for (const auto unchecked : one.details.not_checked) {
        add_unique(report.not_checked, unchecked);
      }
      if (package.is_built()) {
        report.built[package.name.empty() ? shown_url(place.url) : package.name] =
            package.build.kind;
      }
      report.wheels.push_back({shown_url(place.url), package.name,
                               package.version ? package.version->str() : "", std::move(findings),
                               std::move(one.details)});
    }
    const bool uses_torch = find_package(set, k_torch) != nullptr ||
                            std::ranges::any_of(report.wheels, [](const WheelReport& wheel) {
                              return wheel.details.builds_on_torch;
                            });
    append(m_problems, uses_torch ? judged.environment : Problems());
    report.serves = served_together(report.wheels, m_target, m_rules);
  }

  const ProjectJob& m_job;
  const Knowledge& m_rules;
  Environment m_target;
  Problems m_problems;
  const RequirementsFile& m_file;
};

}  // namespace

ProjectReport check_project(const Strings& paths, Services& services) {
  ProjectJob job(paths, Locks::first, services);
  if (is_folder(paths[0]) && project_kind_of(job.files[0]) == ProjectKind::pylock &&
      job.target.python) {
    append(job.problems, behind_its_project(paths[0], job));
  }
  const auto pyproject = join_path(dir_name(job.files[0]), "pyproject.toml");
  if (job.files.size() > 1 || project_kind_of(job.files[0]) != ProjectKind::uv_lock ||
      !job.target.python || !is_file(pyproject)) {
    return ProjectCheck(job).run();
  }
  RequirementsFile own{.exclusions = job.requirements.left_out(), .markers = job.target.markers()};
  if (lists_dependencies(pyproject)) {
    read_pyproject(pyproject, services.settings.selection, own);
  } else {
    read_uv_limits(pyproject, own);
  }
  if (const auto name = stale_in(job.files[0], own, job); !name.empty()) {
    ProjectJob anew({pyproject}, Locks::last, services);
    anew.problems.emplace_back(LockIsStale{name}, Certainty::possible);
    return ProjectCheck(anew).run();
  }
  if (!own.unchosen_extras.empty()) {
    job.problems.emplace_back(ExtrasLeftOut{own.unchosen_extras}, Certainty::remark);
  }
  return ProjectCheck(job).run();
}

}  // namespace whlfit
