#include "whlfit/app/install.hpp"

#include "whlfit/app/install/carry_out.hpp"
#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/install/next_best.hpp"
#include "whlfit/app/install/optional_torch.hpp"
#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/app/install/real_target.hpp"
#include "whlfit/app/install/transaction.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/wheel/editable.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/solve/fixes/direct.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// What suits the torch in use could break the hidden one, and the packages built on it.
void require_one_torch(const Environment& target) {
  if (target.torch && !target.torch->hidden.empty()) {
    fail_usage(fmt::format("PYTHONPATH puts {} in front of this environment's own torch",
                           target.torch->folder),
               "Take that folder off PYTHONPATH, or install into an environment with no torch.");
  }
}

Problem sync_would_undo(const ResolveReport& report, bool is_move) {
  SyncWouldUndo cause;
  for (const auto& result : report.results) {
    const auto& wheel = result.chosen.value().candidate;
    const bool is_plain =
        is_move && wheel.listed.from_default_index && wheel.file().version.local.empty();
    cause.requirements.push_back(is_plain ? wheel.file().name + "==" + wheel.file().version.str()
                                          : result.chosen->as_requirement().str());
  }
  return {cause, Certainty::remark};
}

/// By package. They must be asked before the install, which takes their metadata away.
std::map<std::string, std::string> editable_folders(const Environment& target) {
  std::map<std::string, std::string> folders;
  for (const auto& package : target.packages) {
    if (auto folder = package.is_from_index ? "" : editable_folder(package); !folder.empty()) {
      folders.emplace(package.name, std::move(folder));
    }
  }
  return folders;
}

/// The commands by which a person would make the same changes.
std::vector<Strings> commands_for(const ResolveReport& report, const Plan& plan,
                                  const Destination& destination) {
  const auto installer = installer_at_hand(report.target, destination);
  auto command = installer_command(installer, report.target, "install");
  if (destination.is_users) {
    command.emplace_back("--user");
  }
  if (report.target.python->externally_managed) {
    command.emplace_back("--break-system-packages");
  }
  append(command, {"--no-deps", "--force-reinstall"});
  for (const auto& result : report.results) {
    command.push_back(result.chosen.value().url);
  }
  for (const auto& word : plan.dependency_words) {
    // uv's variable would come before its older option.
    command.push_back(installer == Installer::uv && word == "--index-url"
                          ? "--default-index"
                          : without_credentials(word));
  }
  auto removal = installer_command(installer, report.target, "uninstall");
  if (report.target.python->externally_managed) {
    removal.emplace_back("--break-system-packages");
  }
  std::ranges::transform(plan.twins, std::back_inserter(removal), &Distribution::name);
  return plan.twins.empty() ? std::vector<Strings>{command}
                            : std::vector<Strings>{removal, command};
}

/// Another install may have run before the lock was taken, and the lock may have made the site.
bool is_out_of_date(const Environment& target, const Destination& destination) {
  const auto& paths = target.python->paths;
  const auto is_site = [&](const std::string& path) { return real_path(path) == destination.site; };
  return std::ranges::none_of(paths, is_site) || find_distributions(paths) != target.packages;
}

ResolveReport chosen_in(const Move& move, const Environment& target) {
  if (move.before != target.packages) {
    fail_usage("the environment has changed since the plan was made", "Run the command again.");
  }
  auto report = move.report;
  report.target.python = target.python;
  report.target.is_judged_again = true;
  return report;
}

void choose_wheels(ResolveJob& job, const ResolveRequest& wheels, Installation& installation) {
  job.choose(wheels, installation.head_start());
  if (const auto& torch = job.judge.target().torch; torch && torch->described) {
    add_findings(job.report, {{TorchNotInstalled{*torch}, Certainty::certain}},
                 job.services.rules());
  }
  look_among_allowed(job);
  prefer_versions_for_this_torch(job);
}

bool is_out_of_reach(const ResolveJob& job) {
  return job.services.settings.offline &&
         std::ranges::any_of(job.report.results, [](const Resolution& result) {
           return is_http(result.chosen.value().url);
         });
}

}  // namespace

InstallReport install(const InstallRequest& request, Services& services) {
  const auto& rules = services.rules();
  const auto& given = services.settings.target;
  auto target = target_to_change(given, rules);
  const auto destination = find_destination(target);
  require_permission(target, request.break_system_packages || request.only_recover);
  if (!request.only_recover) {
    require_one_torch(target);
  }
  if (!request.dry_run) {
    require_writable_site(destination);
  }

  const auto editables = editable_folders(target);
  InstallReport report{{target}};
  std::optional<Transaction> transaction;
  std::optional<ResolveJob> job;
  std::optional<Plan> plan;
  Problems problems;
  try {
    problems = request.dry_run ? unfinished_installs(target)
                               : transaction.emplace(destination, request.watcher).recovery();
    if (!request.only_recover && verdict_of(problems, Purpose::choose) <= Verdict::risky) {
      if (!problems.empty() || (transaction && is_out_of_date(target, destination))) {
        target = gather_real_target(given, rules);
      }
      require_installer(target, destination);
      if (destination.is_users) {
        target.python->site = destination.site;
      }
      target.is_judged_again = true;
      UvSettingsCheck uv_settings(target, destination);
      auto wheels = request.wheels;
      wheels.keeps_met_lines = true;
      wheels.will_fetch = true;
      wheels.may_build = request.allowed_builds;
      if (request.move) {
        job.emplace(chosen_in(*request.move, target), request.move->wanted, services);
        append(job->requirements.constraints, request.move->holds);
      } else {
        job.emplace(wheels, target, services);
      }
      if (!request.move && target.torch && wheels.requirement_files.empty() &&
          job->wanted.at(0).name == k_torch) {
        fail_usage("whlfit leaves torch alone", "Change torch with pip or uv.");
      }
      Installation installation(*job, request, destination, uv_settings,
                                transaction ? &*transaction : nullptr);
      if (!request.move) {
        choose_wheels(*job, wheels, installation);
      }
      if (job->wanted.empty()) {
        problems.emplace_back(AlreadyMet{}, Certainty::remark);
      } else if (job->is_worth_fetching() && request.dry_run && is_out_of_reach(*job)) {
        // Another torch without its own CUDA libraries would not load.
        problems.emplace_back(DependenciesNotPlanned{},
                              request.move ? Certainty::open : Certainty::possible);
      } else if (job->is_worth_fetching()) {
        plan = installation.carry_out();
      }
    }
  } catch (const InstallStopped& stop) {
    problems.push_back(stop.problem);
  }

  if (plan) {
    report.changes = plan->changes();
    settle_notes(job.value().report, *plan, request.dry_run);
  }
  if (job) {
    static_cast<ResolveReport&>(report) = job->report;
  }
  const bool has_passed = job && job->passes_so_far() && !has_failure(problems) &&
                          verdict_of(problems, Purpose::choose) <= Verdict::risky;
  for (const auto& change : has_passed ? report.changes : Changes()) {
    if (const auto found = editables.find(change.name); found != editables.end()) {
      problems.emplace_back(ReplacesEditable{change.name, found->second}, Certainty::remark);
    }
  }
  if (request.dry_run) {
    report.plan = has_passed && !report.results.empty()
                      ? commands_for(report, plan.value_or(Plan()), destination)
                      : std::vector<Strings>();
  } else if (has_passed && plan && !target.python->uv_project.empty()) {
    problems.push_back(sync_would_undo(report, request.move.has_value()));
  }
  add_findings(report, problems, rules);
  return report;
}

}  // namespace whlfit
