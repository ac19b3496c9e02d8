// `doctor`: reads each installed package into the same facts as a wheel, and has the judge assess
// it. Indexes are asked only afterwards, and only where another wheel could mend something.

#include "whlfit/app/doctor.hpp"

#include "whlfit/app/doctor_imports.hpp"
#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/install/journal.hpp"
#include "whlfit/app/own_build.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/app/real_imports.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/gather/project/tool_settings.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/gather/wheel/editable.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/overlay.hpp"
#include "whlfit/judge/served_together.hpp"
#include "whlfit/judge/torch_move.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/fixes/replacement_wheel.hpp"
#include "whlfit/solve/resolver.hpp"

#include <algorithm>
#include <cstddef>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {
namespace {

/// A profile holds no package's files, so they are read from its Python where that is here too.
Environment gather_with_packages(Services& services) {
  auto options = services.settings.target;
  options.gpu_look = GpuLook::start_driver;
  options.wants_torch_gpu_code = true;
  TargetQuery query(options);
  auto target = query.finish(services.rules());
  if (options.profile.empty() || !options.python.empty() || !target.has_host_paths() ||
      !is_file(target.python->executable)) {
    return target;
  }
  options.python = target.python->executable;
  return gather_target(options, services.rules());
}

struct Installed {
  const Distribution* package = nullptr;
  WheelFacts facts;
  std::optional<Problem> damage;
  std::once_flag is_read;
};

/// Any thread may ask. Where another is at it, this waits.
void read_once(Installed& installed, const Environment& target, const Knowledge& rules) {
  std::call_once(installed.is_read, [&] {
    const auto& package = *installed.package;
    try {
      installed.facts = read_installed(package, target.version_of(k_numpy), target, rules);
    } catch (const Error& error) {
      installed.damage = {PackageDamaged{package.name, package.version, error.what()},
                          Certainty::certain};
    }
  });
}

WheelAssessment assess_installed(Installed& installed, const Judge& judge) {
  read_once(installed, judge.target(), judge.rules());
  if (installed.damage) {
    return {{*installed.damage}};
  }
  return std::move(
      assess_reading_on({readable(installed.facts, *installed.package, judge)}, judge).wheels[0]);
}

/// Pure Python is listed only for a problem of its own, or every user of a broken torch would be.
bool is_worth_listing(const WheelAssessment& assessment) {
  return !assessment.details.libraries.empty() ||
         !std::ranges::all_of(assessment.problems, &Problem::is<BuiltOnFailingTorch>);
}

/// Pure Python that binds a library of the system's fails as native code does.
bool opens_libraries(Installed& installed, const Knowledge& rules) {
  auto& facts = installed.facts;
  if (!facts.code && imports_any(*installed.package, {"ctypes", "cffi"})) {
    read_more_installed(*installed.package, facts, {.python_code = true}, rules);
  }
  return facts.code && facts.code->opens >= Reach::guarded;
}

/// What comes of an ignored package is ignored with it: its pins, and for torch what is built on
/// it.
Problems without_consequences(Problems problems, const Strings& ignored) {
  std::erase_if(problems, [&](const Problem& problem) {
    const auto* pin = problem.as<PinBroken>();
    return (pin != nullptr && (has(ignored, pin->user) || has(ignored, pin->package))) ||
           (problem.is<BuiltOnFailingTorch>() && has(ignored, k_torch));
  });
  return problems;
}

/// The installed package that a name may stand for: by its module, by a slip, or as its start.
PackageNotInstalled not_installed(const std::string& name, const Environment& target,
                                  const Knowledge& rules) {
  constexpr size_t k_most_slips = 2;
  for (const auto& package : target.packages) {
    const auto modules = main_modules_of(package, rules);
    if (std::ranges::find(modules, name, normal_name) != modules.end()) {
      // flash-attn-4 has the module flash_attn, and flash-attn is a package all the same.
      const auto owner = rules.package_of_module(replace_all(name, "-", "_"));
      return {name, package.name, owner != name};
    }
  }
  const auto is_near = [&](const Distribution& package) {
    return package.name.starts_with(name + "-") ||
           edit_distance(name, package.name) <= std::min(k_most_slips, name.size() / 3);
  };
  const auto near = std::ranges::find_if(target.packages, is_near);
  return {name, near == target.packages.end() ? "" : near->name};
}

/// Returns the environment's problems.
Problems examine_packages(DoctorReport& report, const DoctorRequest& request, const Judge& judge) {
  const auto& names = request.packages;
  const auto& target = judge.target();
  const auto& rules = judge.rules();
  std::deque<Installed> all;
  for (const auto& package : target.packages) {
    if (names.empty() || has(names, package.name)) {
      all.emplace_back(&package);
    }
  }
  // The judge keeps to one thread, and the others read ahead of it.
  [[maybe_unused]] const auto reading = std::async(std::launch::async | std::launch::deferred, [&] {
    parallel_for(all.size(), worker_count(),
                 [&](size_t index) { read_once(all[index], target, rules); });
  });
  const auto problems = judge.assess(Wheels()).environment;

  for (const auto& name : names) {
    if (target.package(name) == nullptr) {
      report.wheels.push_back(
          {name,
           name,
           {},
           findings_for({{not_installed(name, target, rules), Certainty::certain}},
                        Purpose::examine, target, rules)});
    }
  }
  const bool torch_fails = std::ranges::any_of(problems, [](const Problem& problem) {
    return problem.subject() == Subject::torch_import && problem.is_failure();
  });
  std::vector<Examined> examined;
  for (auto& installed : all) {
    const auto& package = *installed.package;
    // With torch broken, its parts would only say the same again. A hidden one's are never loaded.
    const bool is_hidden = target.torch && package.site == target.torch->hidden;
    if (((torch_fails && names.empty()) || is_hidden) &&
        (package.name == k_torch || rules.cuda.is_package(package.name))) {
      continue;
    }
    if (auto assessment = assess_installed(installed, judge);
        !names.empty() || is_worth_listing(assessment) ||
        (request.really_import && opens_libraries(installed, rules))) {
      examined.push_back({&package, &installed.facts, std::move(assessment)});
    }
  }
  if (request.really_import) {
    try_real_imports(examined, judge);
    std::erase_if(examined, [&](const Examined& one) {
      return names.empty() && !is_worth_listing(one.assessment);
    });
  }
  for (auto& [package, facts, assessment] : examined) {
    const auto own = has(request.ignored, package->name)
                         ? assessment.problems
                         : without_consequences(assessment.problems, request.ignored);
    report.wheels.push_back({package->info_folder, package->name, package->version,
                             findings_for(own, Purpose::examine, target, rules),
                             std::move(assessment.details)});
  }
  for (auto& wheel : report.wheels) {
    wheel.is_ignored = has(request.ignored, wheel.name);
  }
  return problems;
}

void add_replacement_wheels(DoctorReport& report, const Judge& judge, Services& services) {
  Resolver resolver(services.supply(judge.target()),
                    {.official_only = services.settings.sources.official_only});
  Replacements replacements(resolver, judge);
  std::vector<Finding*> cured;
  for (auto& wheel : report.wheels) {
    if (wheel.name == k_torch || wheel.is_ignored || wait_for_other_torch(wheel, report.findings) ||
        std::ranges::none_of(wheel.findings, is_cured_by_another_wheel)) {
      continue;
    }
    if (const auto mend = out_of_reach(wheel.name, judge.target())) {
      offer_another_wheel(wheel.findings, {*mend});
      continue;
    }

    const auto& package = *judge.target().package(wheel.name);
    if (const auto folder = editable_folder(package); !folder.empty()) {
      // meson-python builds again at each import.
      const bool needs_environment =
          wheel.details.builds_on_torch || !served_files(package, {}).empty();
      offer_another_wheel(wheel.findings, {RebuildEditable{folder, needs_environment}});
      continue;
    }
    const bool is_known =
        judge.rules().has_wheels(wheel.name) || judge.rules().is_bound_to_torch(wheel.name);
    if (!is_known && is_own_build(package, judge.target(), services)) {
      offer_another_wheel(wheel.findings, {AskUser{AskUser::To::install_as_before, wheel.name}});
      continue;
    }
    const auto replacement = replacements.find(wheel.name, Version::parse(wheel.version));
    for (auto& finding : wheel.findings) {
      if (is_cured_by_another_wheel(finding)) {
        offer(replacement, finding);
        cured.push_back(&finding);
      }
    }
  }
  report.one_cure = replacements.all_at_once();
  if (!report.one_cure) {
    return;
  }
  for (auto* finding : cured) {
    std::ranges::replace_if(
        finding->fixes,
        [](const Action& action) { return std::holds_alternative<InstallWheels>(action); },
        *report.one_cure);
  }
}

/// With the names in their normal form, and the project's own.
DoctorRequest completed(DoctorRequest request) {
  for (auto* names : {&request.packages, &request.ignored}) {
    for (auto& name : *names) {
      name = Requirement::parse(name).name;
    }
  }
  for (const auto& name : packages_ignored_by_project()) {
    add_unique(request.ignored, name);
  }
  return request;
}

Problems absent_among_ignored(const Strings& ignored, const Environment& target,
                              const Knowledge& rules) {
  Problems problems;
  for (const auto& name : ignored) {
    if (target.package(name) == nullptr) {
      problems.emplace_back(IgnoresAbsentPackage{name, not_installed(name, target, rules).meant},
                            Certainty::remark);
    }
  }
  return problems;
}

/// torch's own problems stand with the environment, so that is where it is ignored.
void ignore_torch(Findings& findings) {
  for (auto& finding : findings) {
    if (is_of_torch(finding.problem.subject())) {
      finding.weight = weigh(finding.problem, Purpose::mention);
    }
  }
  put_in_order(findings);
}

}  // namespace

DoctorReport doctor(const DoctorRequest& given, Services& services) {
  const auto request = completed(given);
  auto gathered = gather_with_packages(services);
  const auto& rules = services.rules();
  const Judge judge(std::move(gathered), rules);
  const auto& target = judge.target();
  if (request.probe || request.really_import) {
    require_runnable(target);
  }
  DoctorReport report{{target}, !request.packages.empty()};

  Problems problems;
  if (!target.python) {
    problems.emplace_back(NoPython{}, Certainty::open);
  } else if (target.python->is_described() || target.python.origin() == Origin::profile) {
    problems = judge.assess(Wheels()).environment;
    problems.emplace_back(PackagesNotAtHand{}, Certainty::open);
  } else {
    problems = examine_packages(report, request, judge);
    append(problems, !target.has_host_paths() ? Problems() : unfinished_installs(target));
    append(problems, absent_among_ignored(request.ignored, target, rules));
  }
  if (!target.has_any_gpu()) {
    report.not_checked.push_back(Unchecked::gpu);
  }
  if (request.probe) {
    report.probe = probe_devices(std::nullopt, rules);
    probe_python(*report.probe, target, rules);
    append(problems, report.probe->problems);
  }
  report.findings = findings_for(problems, Purpose::examine, target, rules);
  if (has(request.ignored, k_torch)) {
    report.is_torch_ignored = true;
    ignore_torch(report.findings);
  }
  report.serves = served_together(report.wheels, target, rules);
  if (verdict_of(report) != Verdict::fits) {
    report.torch_move = find_torch_move(report.wheels, target);
    add_replacement_wheels(report, judge, services);
  }
  return report;
}

}  // namespace whlfit
