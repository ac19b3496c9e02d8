#include "whlfit/app/resolve_job.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/resolve.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/torch_health.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/resolve_all.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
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
                                   Services& services) {
  RequirementsFile named;
  for (const auto& text : request.requirements) {
    named.add(text, {});
  }
  auto requirements = services.read_requirements(request.requirement_files, target);
  requirements.lines.insert(requirements.lines.begin(), named.lines.begin(), named.lines.end());
  // A torch that is yet to be chosen must suit the project that it is chosen in.
  if (!target.torch && request.requirement_files.empty()) {
    append(requirements.constraints, nearest_lines_for(k_torch));
  }
  if (request.keeps_met_lines && !request.requirement_files.empty()) {
    keep_met_lines(requirements, target, services.rules());
  }
  return requirements;
}

/// A pin describes another torch, and is reported as that.
std::optional<TorchOutOfRange> out_of_range(const Environment& target,
                                            const RequirementsFile& requirements) {
  const auto asked = AskedVersions(requirements, target).of(k_torch);
  return target.torch && !target.torch->described && !asked.pinned_minor() &&
                 !allows_build(asked, *target.torch)
             ? std::optional(TorchOutOfRange{target.torch->version, asked})
             : std::nullopt;
}

Environment target_for(Environment target, const RequirementsFile& requirements,
                       Services& services) {
  target.gets_needs_from_elsewhere = true;
  note_asked_for(target, requirements);
  for (auto& package : target.packages) {
    package.is_being_replaced =
        package.is_being_replaced || target.asked_for.contains(package.name);
  }
  target = with_torch_of(requirements, target, services);
  // An installer would replace it, so it is no measure of the wheels.
  if (const auto asked = AskedVersions(requirements, target).of(k_torch);
      target.torch && !target.torch->described && !target.is_judged_again &&
      !allows_build(asked, *target.torch)) {
    target.torch = Fact<Torch>::found(std::nullopt, Origin::requirements);
    std::erase_if(target.packages,
                  [](const Distribution& package) { return package.name == k_torch; });
  }
  return target;
}

/// A project's own line has no wheel to find. In an answer that is a requirements file, neither has
/// a line that is not bound to the machine any need of one.
void leave_lines_to_installer(ResolveJob& job, const ResolveRequest& request) {
  auto& report = job.report;
  Problems problems;
  for (size_t index = report.results.size(); index-- > 0;) {
    const auto& wanted = job.wanted[index];
    const auto& result = report.results[index];
    const auto line =
        std::ranges::find_if(job.requirements.lines, [&](const RequirementsFile::Line& one) {
          return !one.place.empty() && one.requirement.name == wanted.name &&
                 one.requirement.url == wanted.url;
        });
    if (line == job.requirements.lines.end()) {
      continue;
    }
    const auto& rules = job.services.rules();
    const auto* wheel = result.chosen ? &result.chosen->candidate : nullptr;
    const bool is_ordinary =
        !request.gives_one_url_each && wanted.url.empty() && !rules.is_bound_to_torch(wanted.name);
    const bool is_built =
        is_ordinary &&
        std::ranges::any_of(result.findings, &Problem::is<NoWheel>, &Finding::problem) &&
        job.resolver.supply()
            .list(wanted.name, report.target, Scope::installer)
            .has_sources_within(wanted.specifier);
    if (is_built || (is_ordinary && wheel != nullptr && wheel->listed.from_default_index &&
                     wheel->file().platform == "any")) {
      report.plain_lines.insert(report.plain_lines.begin(), wanted.str());
    }
    if (is_built || (line->editable && report.results.size() > 1)) {
      problems.emplace_back(
          LineLeftToInstaller{is_built ? wanted.str() : "-e " + shown_url(wanted.url)},
          Certainty::remark);
      report.results.erase(report.results.begin() + static_cast<long>(index));
      job.wanted.erase(job.wanted.begin() + static_cast<long>(index));
    }
  }
  add_findings(report, problems, job.services.rules());
}

/// A line of a file asks for no wheel where that file says --no-binary.
void refuse_source_lines(ResolveReport& report, const std::vector<Requirement>& wanted,
                         const RequirementsFile& file) {
  for (size_t index = 0; index < report.results.size(); ++index) {
    const auto& name = wanted[index].name;
    const auto is_its_line = [&](const RequirementsFile::Line& line) {
      return line.requirement.name == name && line.requirement.url.empty() && !line.place.empty();
    };
    if (file.formats.forbids_wheels(name) && std::ranges::any_of(file.lines, is_its_line)) {
      auto& result = report.results[index];
      result = {result.requirement,
                weigh_all({{NoBinary{name}, Certainty::certain}}, Purpose::choose)};
    }
  }
}

bool passes(const ResolveReport& report, const Settings& settings) {
  return verdict_of(report) <= (settings.strict ? Verdict::fits : Verdict::risky);
}

}  // namespace

void note_asked_for(Environment& target, const RequirementsFile& requirements) {
  if (!target.python) {
    return;
  }
  target.named_indexes.by_file = requirements.index_url;
  target.named_indexes.extra_by_file = requirements.extra_indexes;
  target.named_indexes.links_by_file = requirements.links;
  target.named_indexes.has_only_links = requirements.no_index;
  target.allowed_hashes = requirements.hashes;
  target.allows_prereleases = requirements.allows_prereleases;
  target.prefers_wheels_of = requirements.installers_formats.from_wheels;
  if (requirements.prefers_binary && installer_of(target) == Installer::pip) {
    target.prefers_wheels_of = {":all:"};
  }
  target.asked_versions = AskedVersions(requirements, target).all();
  for (const auto& requirement : wanted_requirements(requirements, target)) {
    const auto file = WheelName::parse(tidy_file_name(requirement.url));
    append(target.asked_for[file ? file->name : requirement.name], requirement.extras);
  }
}

Environment with_torch_of(const RequirementsFile& requirements, const Environment& target,
                          Services& services) {
  return with_pinned_torch(
      target, requirements, [&] { return services.installer(target, requirements); },
      services.rules());
}

void add_findings(ResolveReport& report, const Problems& problems, const Knowledge& rules) {
  append(report.findings, findings_for(problems, Purpose::choose, report.target, rules));
  put_in_order(report.findings);
}

ResolveJob::ResolveJob(const ResolveRequest& request, Environment target, Services& all_services)
    : services(all_services),
      requirements(read_requirements(request, target, services)),
      torch_out_of_range(out_of_range(target, requirements)),
      judge(target_for(std::move(target), requirements, services), services.rules()),
      resolver(services.supply(judge.target(), requirements),
               {.official_only = services.settings.sources.official_only}),
      wanted(wanted_requirements(requirements, judge.target())),
      report{judge.target()} {
  if (judge.target().python && wanted.empty() && !requirements.has_met_lines) {
    fail_usage("there is nothing to resolve: no line of the requirements applies to this target");
  }
}

ResolveJob::ResolveJob(ResolveReport chosen, std::vector<Requirement> lines, Services& all_services)
    : services(all_services),
      judge(chosen.target, services.rules()),
      resolver(services.supply(judge.target()),
               {.official_only = services.settings.sources.official_only}),
      wanted(std::move(lines)),
      report(std::move(chosen)) {
  requirements = services.read_requirements({}, judge.target());
  resolver.expect(wanted);
  resolver.expect_install();
}

void ResolveJob::choose(const ResolveRequest& request, const FavouriteWatcher& watcher) {
  if (wanted.empty() && requirements.has_met_lines) {
    return;
  }
  const auto asked_torch = AskedVersions(requirements, judge.target()).of(k_torch);
  if (!request.will_fetch && judge.target().python && wanted.size() == 1 &&
      wanted[0].name == k_torch && wanted[0].url.empty()) {
    const auto channel =
        torch_channel_of(requirements, services.installer(judge.target(), requirements));
    report = resolve_torch(asked_torch, channel, resolver.supply(), judge);
    return;
  }
  resolver.supply().will_download = request.will_fetch;
  if (watcher.on_download) {
    resolver.expect_install();
  }
  const bool lacks_asked_torch = judge.target().torch && judge.target().torch->described;
  if (request.gives_one_url_each) {
    resolver.expect_one_url_each();
  }
  auto to_be_built = requirements.formats.from_source;
  std::ranges::transform(request.may_build, std::back_inserter(to_be_built), normal_name);
  report = resolve_all(resolver, wanted, to_be_built, asked_torch, judge,
                       {.effort = Resolver::Effort::second_look,
                        .downloads_favourite = watcher.on_download && !lacks_asked_torch,
                        .watcher = watcher});
  refuse_source_lines(report, wanted, requirements);
  if (!request.will_fetch) {
    leave_lines_to_installer(*this, request);
  }
  if (torch_out_of_range) {
    add_findings(report,
                 {{*torch_out_of_range,
                   judge.target().is_judged_again ? Certainty::certain : Certainty::possible}},
                 services.rules());
  }
  if (const auto& torch = report.target.torch; torch.origin() == Origin::suggestion) {
    add_findings(report,
                 {{TorchSuggested{*torch, torch_out_of_range.has_value()},
                   request.may_include_torch ? Certainty::remark : Certainty::open}},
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
