#include "whlfit/app/move/carry.hpp"
#include "whlfit/app/move/planner.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/app/upgrade.hpp"
#include "whlfit/gather/project/pyproject.hpp"
#include "whlfit/gather/project/tool_settings.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/rules/torch.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/joint.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_most_torches_planned = 4;

/// What the findings of `doctor` ask for, as far as an install can do it.
struct Cures {
  Strings other_wheel;  ///< Packages, in their own versions where possible.
  std::vector<Requirement> requirements;
  std::optional<Torch> torch;              ///< Where torch itself is at fault.
  std::map<std::string, Strings> instead;  ///< What else would mend one of `other_wheel`.
  Strings without_second_choice;
  bool lacks_torch = false;

  void add(const std::string& text) {
    const auto line = Requirement::parse(text);
    const auto known = std::ranges::find(requirements, line.name, &Requirement::name);
    if (known == requirements.end()) {
      requirements.push_back(line);
    } else {
      known->specifier.add(line.specifier);
    }
  }
};

/// Of the packages for two CUDA majors, only those are at fault.
bool shares_libraries(const std::string& line, const Strings& others, const Environment& target) {
  const auto* package = target.package(project_required_by(line));
  const auto own = package != nullptr ? native_files(*package) : Strings();
  return std::ranges::any_of(others, [&](const std::string& other) {
    return std::ranges::any_of(native_files(*target.package(other)),
                               [&](const std::string& path) { return has(own, path); });
  });
}

void note_cure(const Finding& finding, const std::string& package, const DoctorReport& report,
               const Knowledge& rules, Cures& cures) {
  using Aim = ChangePackages::Aim;
  const auto& target = report.target;
  if (finding.weight.severity == Severity::note) {
    return;
  }
  cures.lacks_torch = cures.lacks_torch || finding.problem.is<NoTorch>();
  if (!package.empty() && package != k_torch && is_cured_by_another_wheel(finding)) {
    add_unique(cures.other_wheel, package);
    bool has_second_choice = false;
    for (const auto& fix : finding.fixes) {
      const auto* change = std::get_if<ChangePackages>(&fix);
      for (const auto& line :
           change != nullptr && change->removed.empty() ? change->requirements : Strings()) {
        if (!has(Strings{package, std::string(k_torch)}, project_required_by(line))) {
          add_unique(cures.instead[package], line);
          has_second_choice = true;
        }
      }
    }
    append(cures.without_second_choice, has_second_choice ? Strings() : Strings{package});
    return;
  }
  // The first is the one that doctor would have the user run.
  const auto* fix = finding.fixes.empty() ? nullptr : finding.fixes.data();
  if (const auto* find = std::get_if<FindWheel>(fix); find != nullptr && find->package != k_torch) {
    cures.add(find->package);
  } else if (const auto* torch = std::get_if<ChangeTorch>(fix)) {
    cures.torch = describe_torch(torch->torch.version, target.platform(), rules);
  } else if (const auto* change = std::get_if<ChangePackages>(fix);
             change != nullptr && change->aim != Aim::add_to_project &&
             !finding.problem.is<KnownError>()) {
    for (const auto& line : change->requirements) {
      if (project_required_by(line) == k_torch) {
        cures.torch = describe_torch(target.torch->version, target.platform(), rules);
      } else if (change->removed.empty() || shares_libraries(line, change->removed, target)) {
        cures.add(line);
      }
    }
  }
}

Cures cures_in(const DoctorReport& report, const Knowledge& rules) {
  Cures cures;
  for (const auto& finding : report.findings) {
    note_cure(finding, "", report, rules, cures);
  }
  for (const auto& wheel : report.wheels) {
    for (const auto& finding : wheel.is_ignored ? Findings() : wheel.findings) {
      note_cure(finding, wheel.name, report, rules, cures);
    }
  }
  return cures;
}

/// The other torches under which fewer packages fail, the fewest first.
std::vector<std::pair<Torch, Strings>> torches_to_go_back_to(const MovePlanner& planner,
                                                             size_t failing_now,
                                                             const DoctorReport& report) {
  std::vector<std::pair<Torch, Strings>> found;
  std::set<std::pair<Version, uint64_t>> seen;
  auto torches = planner.torches({});
  // Extensions from PyPI were built for PyPI's torch.
  std::ranges::stable_partition(torches,
                                [](const Torch& torch) { return torch.version.local.empty(); });
  for (const auto& torch : torches) {
    if (seen.emplace(torch.version.base(), torch.cuda ? (*torch.cuda)[0] : 0).second) {
      if (auto failing = planner.failing_with(torch); failing.size() < failing_now) {
        found.emplace_back(torch, std::move(failing));
      }
    }
  }
  const auto own = planner.target().torch_build();
  std::ranges::stable_sort(found, {}, [&](const auto& one) {
    return std::pair{
        one.second.size(),
        own ? release_distance(one.first.version,
                               report.torch_move ? report.torch_move->from : own->version)
            : 0};
  });
  // With no torch to go by, any of them may be the one that has wheels.
  found.resize(own ? std::min(found.size(), k_most_torches_planned) : found.size());
  return found;
}

/// A cure that cannot be had gives way to its second choice, or is left out.
MovePlanner::Outcome plan_with(const std::optional<Torch>& torch, const Strings& over_torch,
                               Cures cures, MovePlanner& planner) {
  while (true) {
    auto failing = over_torch;
    for (const auto& name : cures.other_wheel) {
      add_unique(failing, name);
    }
    auto outcome = planner.plan(torch, failing, cures.requirements, false);
    const auto blocks = [&](const std::string& name) { return has(outcome.blockers, name); };
    if (outcome.move || std::ranges::any_of(over_torch, blocks) ||
        std::erase_if(cures.other_wheel, blocks) +
                std::erase_if(cures.requirements,
                              [&](const Requirement& line) { return blocks(line.name); }) ==
            0) {
      return outcome;
    }
    for (const auto& name : outcome.blockers) {
      for (const auto& line : std::exchange(cures.instead[name], {})) {
        cures.add(line);
      }
    }
  }
}

Specifier asked_by_project(const std::string& package, const Environment& target) {
  Specifier asked;
  for (const auto& line : target.python->uv_project.empty() ? std::vector<Requirement>()
                                                            : nearest_lines_for(package)) {
    asked.add(line.applies(target.markers()) ? line.specifier : Specifier());
  }
  return asked;
}

/// Takes a second choice, such as NumPy 1, where it mends several packages, is needed anyway, or
/// spares one that the project pins.
Cures with_fewer_changes(const Cures& cures, MovePlanner& planner) {
  auto fewer = cures;
  for (const auto& [name, lines] : cures.instead) {
    const auto is_wanted = [&](const std::string& line) {
      return std::ranges::count(cures.requirements, project_required_by(line), &Requirement::name) >
             0;
    };
    const auto is_allowed = [&](const std::string& text) {
      auto line = Requirement::parse(text);
      line.specifier.add(asked_by_project(line.name, planner.target()));
      return line.specifier.can_be_met();
    };
    if (!has(cures.without_second_choice, name) && std::ranges::all_of(lines, is_allowed) &&
        (std::ranges::count(cures.instead | std::views::values, lines) > 1 ||
         std::ranges::all_of(lines, is_wanted) ||
         asked_by_project(name, planner.target()).pinned())) {
      std::erase(fewer.other_wheel, name);
      std::ranges::for_each(lines, [&](const std::string& line) { fewer.add(line); });
    }
  }
  return fewer.other_wheel != cures.other_wheel &&
                 planner.plan(std::nullopt, {}, fewer.requirements, false).move
             ? fewer
             : cures;
}

/// The smallest first. `obstacles` gets why the way that keeps torch does not mend all.
std::vector<Move> ways_to_mend(Cures cures, const DoctorReport& report, MovePlanner& planner,
                               Findings& obstacles) {
  const bool can_move = planner.can_move_torch();
  const auto over_torch = planner.target().torch ? planner.failing_with(std::nullopt) : Strings();
  std::erase_if(cures.other_wheel, [&](const std::string& name) { return has(over_torch, name); });
  cures = with_fewer_changes(cures, planner);
  std::vector<Move> ways;
  const bool seeks_torch = cures.lacks_torch && planner.has_users();
  const auto first = can_move ? cures.torch : std::nullopt;
  auto outcome = plan_with(first, first ? planner.failing_with(first) : over_torch, cures, planner);
  if (outcome.move && !seeks_torch) {
    ways.push_back(std::move(*outcome.move));
  }
  obstacles = std::move(outcome.findings);
  if (can_move && !first && (seeks_torch || !over_torch.empty())) {
    for (const auto& [torch, failing] :
         torches_to_go_back_to(planner, seeks_torch ? SIZE_MAX : over_torch.size(), report)) {
      if (auto back = plan_with(torch, failing, cures, planner).move) {
        ways.push_back(std::move(*back));
        break;
      }
    }
  }
  // No torch suits them all, so it stays, and those that have a wheel for it get one.
  if (ways.empty()) {
    append(cures.other_wheel, over_torch);
    if (auto some = plan_with(std::nullopt, {}, cures, planner).move) {
      ways.push_back(std::move(*some));
    }
  }
  std::ranges::stable_sort(ways, {}, [](const Move& way) { return way.wanted.size(); });
  return ways;
}

/// Without the findings that the move has a cure for.
DoctorReport after_on_paper(DoctorReport report, const Changes& changes, const Knowledge& rules) {
  const auto is_changed = [&](const std::string& name) {
    return std::ranges::count(changes, name, &Change::name) > 0;
  };
  const auto take_out_cured = [&](Findings& findings, const std::string& package) {
    std::erase_if(findings, [&](const Finding& finding) {
      if (const auto* second = finding.problem.as<SecondCudaMajor>()) {
        return std::ranges::all_of(second->others, is_changed);
      }
      Cures cures;
      note_cure(finding, package, report, rules, cures);
      const bool is_over_torch =
          cures.torch || cures.lacks_torch || is_about_torch(finding.problem.code());
      return is_changed(package) || (is_over_torch && is_changed(std::string(k_torch))) ||
             std::ranges::any_of(cures.requirements, is_changed, &Requirement::name) ||
             std::ranges::any_of(cures.instead[package], is_changed, project_required_by);
    });
  };
  take_out_cured(report.findings, "");
  for (auto& wheel : report.wheels) {
    take_out_cured(wheel.findings, wheel.name);
  }
  return report;
}

/// One for each cause, with the packages that have it.
Problems left_in(const DoctorReport& report) {
  std::map<std::pair<Code, bool>, Strings> packages;
  const auto note = [&](const Findings& findings, const std::string& name) {
    for (const auto& finding : findings) {
      if (finding.weight.severity != Severity::note) {
        add_unique(packages[{finding.problem.code(), finding.weight.severity == Severity::error}],
                   name);
      }
    }
  };
  note(report.findings, "");
  for (const auto& wheel : report.wheels) {
    note(wheel.is_ignored ? Findings() : wheel.findings, wheel.name);
  }
  Problems problems;
  for (const auto& [cause, names] : packages) {
    problems.emplace_back(NotMended{cause.first, names},
                          cause.second ? Certainty::certain : Certainty::possible);
  }
  return problems;
}

}  // namespace

InstallReport doctor_fix(const DoctorRequest& examination, MoveRequest request,
                         Services& services) {
  const auto& rules = services.rules();
  auto target = target_to_change(request, services);
  const auto before = doctor(examination, services);
  const auto cures = cures_in(before, rules);
  auto ignored = packages_ignored_by_project();
  std::ranges::transform(examination.ignored, std::back_inserter(ignored), normal_name);
  InstallReport report{{target}};
  std::vector<Move> ways;
  if (!cures.other_wheel.empty() || !cures.requirements.empty() || cures.torch ||
      cures.lacks_torch) {
    MovePlanner planner(std::move(target), ignored, services);
    ways = ways_to_mend(cures, before, planner, report.findings);
  }
  if (ways.empty() || ways[0].wanted.empty()) {
    const auto left = left_in(before);
    append(report.findings,
           weigh_all(left.empty() ? Problems{{NothingToChange{}, Certainty::remark}} : left,
                     Purpose::examine));
    return report;
  }
  Problems remarks;
  if (ways.size() > 1) {
    OtherWay other{*ways[1].report.target.torch};
    std::ranges::transform(ways[1].wanted, std::back_inserter(other.packages), &Requirement::name);
    remarks.emplace_back(other, Certainty::remark);
  }
  const bool is_dry_run = request.install.dry_run;
  report = carry_out_move(std::move(ways[0]), remarks, std::move(request), services);
  if (verdict_of(report) <= Verdict::risky) {
    append(report.findings,
           weigh_all(left_in(is_dry_run ? after_on_paper(before, report.changes, rules)
                                        : doctor(examination, services)),
                     Purpose::examine));
    put_in_order(report.findings);
  }
  return report;
}

}  // namespace whlfit
