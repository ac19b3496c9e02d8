#include "whlfit/app/lock.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/project/job.hpp"
#include "whlfit/app/project/search.hpp"
#include "whlfit/app/project/smallest_change.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/uv_settings.hpp"
#include "whlfit/gather/project/lock_files.hpp"
#include "whlfit/io/download.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/served_together.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/solve/fixes/direct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using From = LockedPackage::From;

/// Those of the file that is to be written, or else of the project's own lock.
Versions pins_to_keep(const LockRequest& request, const ProjectJob& job) {
  const auto folder = dir_name(job.files[0]);
  const bool has_own = project_kind_of(job.files[0]) == ProjectKind::pyproject;
  for (const auto& path :
       {request.output, has_own ? join_path(uv_workspace_of(absolute_path(folder)), "uv.lock") : "",
        has_own ? join_path(folder, "pylock.toml") : ""}) {
    if (is_file(path)) {
      return versions_in_lock(path);
    }
  }
  return {};
}

void require_fit_output(const std::string& output, const ProjectJob& job) {
  if (output.empty()) {
    return;
  }
  const auto kind = project_kind_of(output);
  if (kind != ProjectKind::requirements && kind != ProjectKind::pylock) {
    fail_usage(fmt::format("lock does not write {}", base_name(output)),
               "Name a pylock.toml or pylock.NAME.toml, or a requirements file.");
  }
  if (is_folder(output) || !is_folder(dir_name(absolute_path(output)))) {
    fail_usage(fmt::format(
        "{} {}", output, is_folder(output) ? "is a folder" : "is in a folder that does not exist"));
  }
  auto inputs = job.files;
  append(inputs, job.requirements.files_read);
  for (const auto& input : inputs) {
    if (is_file(output) && real_path(input) == real_path(output)) {
      fail_usage(fmt::format("{} is the project's own file, which the lock would replace", output),
                 "Name another with -o.");
    }
  }
}

/// A name leads to the same file only where one index is asked.
void settle_origin(LockedPackage& package, const Indexes& indexes) {
  const auto& first = package.wheels.empty() ? package.sources : package.wheels[0];
  const bool has_rivals = !indexes.extra_indexes.empty() || has(indexes.flat, indexes.index) ||
                          std::ranges::any_of(indexes.links, is_http);
  if (package.from == From::index && (has_rivals || !is_http(first.url))) {
    package.from = From::url;
  }
  if (const auto wheel = WheelName::parse(tidy_file_name(first.url));
      wheel && wheel->version != package.version) {
    package = {.name = package.name,
               .version = wheel->version,
               .from = From::url,
               .wheels = package.wheels,
               .is_labelled = true};
  }
  if (package.from == From::url && !package.wheels.empty()) {
    package.wheels.resize(1);
    package.sources = {};
  }
}

/// Where its source gives none, it takes the whole file.
void add_hash(LockedPackage& package, Network& network) {
  auto& file = package.wheels.empty() ? package.sources : package.wheels[0];
  if (package.from > From::url || !file.sha256.empty()) {
    return;
  }
  try {
    if (is_http(file.url)) {
      Download download(network, file.url, "", {}, tidy_file_name(file.url));
      download.commit();
      file.sha256 = download.sha256();
    } else {
      file.sha256 = sha256_of_file(local_path(file.url));
    }
  } catch (const Error& error) {
    if (!error.is_from_fetching()) {
      throw;
    }
  }
}

/// Returns what stands in the way of writing them.
Problems finish_packages(LockReport& report, const Indexes& indexes, Network& network) {
  Problems problems;
  NoHash unhashed{.format = report.format};
  for (auto& package : report.packages) {
    package.sources.url = network.http.mirrored(package.sources.url);
    settle_origin(package, indexes);
    add_hash(package, network);
    const bool is_pylock = report.format == LockFormat::pylock;
    const bool is_pinned_otherwise = is_pylock && !package.name.empty() &&
                                     (package.from == From::folder || !package.commit.empty());
    if (!package.has_hash() && !is_pinned_otherwise) {
      unhashed.packages.push_back(package.name.empty() ? shown_url(package.sources.url)
                                                       : package.name);
    }
  }
  for (const auto& package : report.packages) {
    const auto& url = package.wheels.empty() ? package.sources.url : package.wheels[0].url;
    const bool is_by_name = report.format == LockFormat::requirements &&
                            package.from == From::index && unhashed.packages.empty();
    if (!is_by_name && has_secret(without_login(url))) {
      problems = {{UrlHoldsToken{}, Certainty::open}};
    }
  }
  if (!unhashed.packages.empty()) {
    problems.emplace_back(
        unhashed, report.format == LockFormat::pylock ? Certainty::open : Certainty::possible);
  }
  return problems;
}

/// One that only this machine's settings name is not the project's.
void name_index(LockReport& report, const Indexes& indexes, const ProjectJob& job,
                Problems& problems) {
  const auto settings = job.services.installer(job.target);
  const bool is_uvs = !uv_folder_of(job.files[0]).empty() &&
                      first_variable({"UV_DEFAULT_INDEX", "UV_INDEX_URL"}).empty() &&
                      settings.has_default_index && !settings.has_others_indexes;
  if (report.format == LockFormat::pylock || has(indexes.flat, indexes.index) ||
      (!indexes.is_alone && job.requirements.index_url.empty() && !is_uvs)) {
    return;
  }
  if (without_credentials(indexes.index) == indexes.index) {
    report.index = indexes.index;
  } else {
    problems.emplace_back(IndexLeftOut{}, Certainty::possible);
  }
}

Resolution result_for(const LockedPackage& package, Judged judged) {
  Resolution result{package.name.empty() ? shown_url(package.sources.url) : package.name};
  std::erase_if(judged.problems,
                [](const Problem& problem) { return problem.certainty() >= Certainty::harmless; });
  if (package.is_built() && !has_failure(judged.problems)) {
    judged.problems.push_back(about_build(package, false));
    if (!package.build.requires_dist && package.commit.empty()) {
      judged.problems.emplace_back(DependenciesUnknown{}, Certainty::possible);
    }
  } else if (judged.wheel && !package.wheels.empty()) {
    judged.wheel->listed = package.wheels[0];
    if (package.from == From::index) {
      judged.wheel->publication = {Publication::By::own_project};
    }
    result.chosen = {std::move(*judged.wheel), package.wheels[0].url, std::move(judged.details)};
  }
  result.findings = findings_in_lock(judged.problems);
  return result;
}

void add_results(LockReport& report, Attempt& attempt, const Knowledge& rules) {
  report.results = std::move(attempt.chosen);
  report.chosen_count = report.results.size();
  std::vector<WheelReport> wheels;
  for (size_t index = 0; index < attempt.judged.packages.size(); ++index) {
    const auto& package = report.packages[index];
    auto& judged = attempt.judged.packages[index];
    wheels.push_back({.name = package.name,
                      .version = package.version.value_or(Version()).str(),
                      .details = judged.details});
    const auto is_it = [&](const Resolution& one) {
      return one.chosen && one.chosen->candidate.file().name == package.name;
    };
    const auto chosen = std::ranges::find_if(report.results, is_it);
    if (chosen == report.results.end()) {
      report.results.push_back(result_for(package, std::move(judged)));
    } else if (has(attempt.suspects, package.name)) {
      chosen->findings = findings_in_lock(judged.problems);
    } else if (!package.wheels.empty()) {
      chosen->chosen.value().candidate.listed.sha256 = package.wheels.at(0).sha256;
    }
  }
  // A lock is mended in its project, and not by an install.
  for (auto& result : report.results) {
    std::ranges::for_each(result.findings, [](Finding& finding) { finding.fixes.clear(); });
  }
  std::erase_if(wheels, [](const WheelReport& wheel) { return wheel.name == k_torch; });
  report.serves = served_together(wheels, report.target, rules);
}

void add_change(LockReport& report, const ChangeLines& change) {
  auto* findings = &report.findings;
  for (auto& result : report.results) {
    findings = verdict_of(*findings) == Verdict::incompatible ? findings : &result.findings;
  }
  findings->at(0).fixes = {change};
}

}  // namespace

LockReport lock(const LockRequest& request, Services& services) {
  const ProjectJob job(request.projects.empty() ? Strings{"."} : request.projects, Locks::last,
                       services);
  const auto& rules = job.rules;
  LockReport report{{job.empty_target()}};
  report.format = project_kind_of(request.output) == ProjectKind::pylock ? LockFormat::pylock
                                                                         : LockFormat::requirements;
  auto problems = job.problems;
  require_fit_output(request.output, job);
  if (verdict_of(problems, Purpose::choose) > Verdict::risky) {
    report.findings = weigh_all(problems, Purpose::choose);
    return report;
  }
  Resolver resolver(
      services.supply(job.target, job.requirements),
      {.official_only = services.settings.sources.official_only, .prefers_default_index = true});
  RestResolver rest(job, true);
  SetJudge set_judge(job);
  const SetWork work{job,
                     rest,
                     set_judge,
                     resolver,
                     job.requirements,
                     pins_to_keep(request, job),
                     job.empty_target()};
  auto attempt = find_set(work);
  const bool is_found = attempt.end == Attempt::End::found;
  report.target = attempt.target;
  report.packages = std::move(attempt.packages);
  append(problems, attempt.problems);
  if (is_found) {
    const auto& indexes = rest.indexes();
    append(problems, finish_packages(report, indexes, services.network(job.target)));
    append(problems, find_package(report.packages, k_torch) != nullptr ? attempt.judged.environment
                                                                       : Problems());
    name_index(report, indexes, job, problems);
    report.has_overrides =
        !job.requirements.excluded().empty() ||
        std::ranges::any_of(job.requirements.overrides, [&](const Requirement& one) {
          return find_package(report.packages, one.name) != nullptr;
        });
    append(problems,
           report.has_overrides ? Problems{{HasOverrides{}, Certainty::possible}} : Problems());
  }
  add_results(report, attempt, rules);
  report.findings = weigh_all(problems, Purpose::choose);
  if (!is_found) {
    report.packages.clear();
    report.serves.reset();
    std::erase_if(report.results,
                  [](const Resolution& one) { return verdict_of(one.findings) <= Verdict::risky; });
    std::ranges::for_each(report.results, [](Resolution& one) { one.chosen.reset(); });
    report.chosen_count = 0;
  }
  if (const auto change = verdict_of(report) == Verdict::incompatible
                              ? smallest_change(attempt, work)
                              : std::nullopt) {
    add_change(report, *change);
  }
  return report;
}

}  // namespace whlfit
