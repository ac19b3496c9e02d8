#include "whlfit/app/resolve_job.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/resolve_all.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

/// Whether all that it requires is there, and the judge finds no error in it.
bool works(const Requirement& requirement, const Judge& judge) {
  const auto& target = judge.target();
  const auto& package = *target.package(requirement.name);
  const auto is_there = [&](const Requirement& need) { return is_met(need, target); };
  if (!std::ranges::all_of(requirements_with(requirement.extras, package.requires_dist, target),
                           is_there)) {
    return false;
  }
  try {
    auto facts = read_installed(package, target.version_of(k_numpy), target, judge.rules());
    return verdict_of(
               assess_reading_on({readable(facts, package, judge)}, judge).wheels[0].problems,
               Purpose::choose) != Verdict::incompatible;
  } catch (const Error&) {
    return false;  // It is damaged.
  }
}

/// Makes constraints of the lines that pip would call satisfied, unless the package is broken.
void keep_met_lines(RequirementsFile& requirements, const Environment& target,
                    const Knowledge& rules) {
  const auto torch_needs = needed_by_torch(target);
  const Judge judge(target, rules);
  const AskedVersions asked(requirements, target);
  std::vector<RequirementsFile::Line> open;
  for (const auto& line : requirements.lines) {
    auto requirement = line.requirement;
    const auto& name = requirement.name;
    requirement.specifier = asked.of(name);
    const bool is_kept =
        !line.place.empty() && requirement.url.empty() && target.package(name) != nullptr &&
        is_met(requirement, target) &&
        ((torch_needs.contains(name) && requirement.extras.empty()) || works(requirement, judge));
    if (is_kept) {
      requirements.constraints.push_back(line.requirement);
    } else {
      open.push_back(line);
    }
  }
  requirements.has_met_lines = open.size() < requirements.lines.size();
  requirements.lines = std::move(open);
}

RequirementsFile read_requirements(const ResolveRequest& request, const Environment& target,
                                   const Knowledge& rules) {
  RequirementsFile requirements;
  for (const auto& text : request.requirements) {
    requirements.add(text, {});
  }
  for (const auto& path : request.requirement_files) {
    requirements.read(path);
  }
  if (request.keeps_met_lines && !request.requirement_files.empty()) {
    keep_met_lines(requirements, target, rules);
  }
  return requirements;
}

Environment with_replaced_marked(Environment target, const RequirementsFile& requirements) {
  note_asked_for(target, requirements);
  for (auto& package : target.packages) {
    package.is_being_replaced =
        package.is_being_replaced || target.asked_for.contains(package.name);
  }
  return target;
}

bool passes(const ResolveReport& report, const Settings& settings) {
  return verdict_of(report) <= (settings.strict ? Verdict::fits : Verdict::risky);
}

}  // namespace

void note_asked_for(Environment& target, const RequirementsFile& requirements) {
  if (!target.python) {
    return;
  }
  target.asked_versions = AskedVersions(requirements, target).all();
  for (const auto& requirement : wanted_requirements(requirements, target)) {
    const auto file = WheelName::parse(tidy_file_name(requirement.url));
    append(target.asked_for[file ? file->name : requirement.name], requirement.extras);
  }
}

void add_findings(ResolveReport& report, const Problems& problems, const Knowledge& rules) {
  append(report.findings, findings_for(problems, Purpose::choose, report.target, rules));
  put_in_order(report.findings);
}

ResolveJob::ResolveJob(const ResolveRequest& request, Environment target, Services& all_services)
    : services(all_services),
      requirements(read_requirements(request, target, services.rules())),
      judge(with_pinned_torch(with_replaced_marked(std::move(target), requirements), requirements,
                              services.rules()),
            services.rules()),
      resolver(services.supply(judge.target(), requirements),
               {.official_only = services.settings.sources.official_only}),
      wanted(wanted_requirements(requirements, judge.target())),
      report{judge.target()} {
  if (judge.target().python && wanted.empty() && !requirements.has_met_lines) {
    fail_usage("there is nothing to resolve: no line of the requirements applies to this target");
  }
}

void ResolveJob::choose(const ResolveRequest& request, const FavouriteWatcher& watcher) {
  if (wanted.empty() && requirements.has_met_lines) {
    return;
  }
  resolver.supply().will_download = request.will_fetch;
  if (watcher.on_download) {
    resolver.expect_install();
  }
  const bool lacks_asked_torch = judge.target().torch && judge.target().torch->described;
  report =
      resolve_all(resolver, wanted, AskedVersions(requirements, judge.target()).of(k_torch), judge,
                  {.effort = Resolver::Effort::second_look,
                   .downloads_favourite = watcher.on_download && !lacks_asked_torch,
                   .watcher = watcher});
  if (const auto& torch = report.target.torch; torch.origin() == Origin::suggestion) {
    add_findings(
        report,
        {{TorchSuggested{*torch}, request.may_include_torch ? Certainty::remark : Certainty::open}},
        services.rules());
  }
}

bool ResolveJob::passes_so_far() const {
  return passes(report, services.settings);
}

bool ResolveJob::is_worth_fetching() const {
  auto once_read = report;
  for (auto& result : once_read.results) {
    std::erase_if(result.findings, [&](const Finding& finding) {
      return result.chosen && finding.problem.is<NotRead>();
    });
  }
  return passes(once_read, services.settings);
}

}  // namespace whlfit
