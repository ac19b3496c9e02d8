#include "whlfit/app/install/plan.hpp"

#include "whlfit/app/install/fetch.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/app/install/indexes.hpp"
#include "whlfit/app/install/installer.hpp"
#include "whlfit/app/install/optional_torch.hpp"
#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/twins.hpp"
#include "whlfit/app/install/watch.hpp"
#include "whlfit/app/resolve_job.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/solve/holds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {
namespace {

using Fault = InstallerDriver::Answer::Fault;

constexpr int k_most_questions = 6;
constexpr size_t k_most_asked_alone = 8;

std::vector<Requirement> needs_of(const Choice& wheel, const Environment& target) {
  return requirements_with(wheel.extras, wheel.candidate.facts.requires_dist(), target);
}

/// Only exact pins can be compared without a list of the versions that exist.
bool rules_out(const Specifier& hold, const Specifier& wanted) {
  if (const auto held = hold.pinned()) {
    return !wanted.allows(*held);
  }
  const auto pinned = wanted.pinned();
  return pinned && !hold.allows(*pinned);
}

const Choice* chosen_for(const std::string& name, const std::vector<const Choice*>& wheels) {
  const auto found = std::ranges::find(
      wheels, name, [](const Choice* wheel) { return wheel->candidate.file().name; });
  return found == wheels.end() ? nullptr : *found;
}

std::vector<const Choice*> chosen_wheels(const ResolveJob& job) {
  std::vector<const Choice*> wheels;
  for (const auto& result : job.report.results) {
    wheels.push_back(&result.chosen.value());
  }
  return wheels;
}

bool lacks_something(const Choice& wheel, const std::vector<const Choice*>& wheels,
                     const Environment& target) {
  return std::ranges::any_of(needs_of(wheel, target), [&](const Requirement& need) {
    const auto* given = chosen_for(need.name, wheels);
    const bool is_there = given != nullptr ? need.specifier.allows(given->candidate.file().version)
                                           : is_met(need, target);
    return !is_there || !need.extras.empty();
  });
}

std::optional<Obstacle> obstacle_among(const std::vector<const Choice*>& wheels,
                                       const InstallWork& work) {
  const auto& file = work.job.requirements;
  const auto holds = first_holds(work.job);
  for (size_t index = 0; index < wheels.size(); ++index) {
    const auto& name = wheels[index]->candidate.file().name;
    if (file.requires_hashes && file.hashes_for(name).empty()) {
      return Obstacle{{HashNotGiven{name}, Certainty::certain}};
    }
    for (const auto& need : needs_of(*wheels[index], work.target())) {
      // pip builds what a URL names, whatever it is told about wheels.
      const bool may_build =
          has(work.may_build, need.name) || file.formats.forbids_wheels(need.name);
      if (!need.url.empty() && !tidy_file_name(need.url).ends_with(".whl") && !may_build &&
          lacks_something(*wheels[index], wheels, work.target())) {
        return Obstacle{{DependencyNeedsBuild{need.name}, Certainty::certain}, {index}};
      }
      for (const auto& hold : holds) {
        if (hold.package == need.name && !is_met(need, work.target()) &&
            rules_out(hold.allowed, need.specifier)) {
          return Obstacle{{NeedsWhatIsHeld{need.str(), hold}, Certainty::certain}, {index}};
        }
      }
    }
  }
  return std::nullopt;
}

/// The package that is named right after one of the phrases.
std::string name_after(const Strings& phrases, const std::string& text) {
  static const Regex name(R"(\A[\s`]*(?<name>[\w.-]+))");
  const auto lowered = lower(text);
  for (const auto& phrase : phrases) {
    if (const auto match = name.search(cut(lowered, lower(phrase)).second)) {
      return normal_name((*match)["name"]);
    }
  }
  return {};
}

class Planner {
 public:
  Planner(const InstallWork& work, std::vector<const Choice*> wheels)
      : m_work(work),
        m_target(work.target()),
        m_wheels(std::move(wheels)),
        m_holds(first_holds(work.job)) {}

  void start() {
    auto question = question_about(m_wheels);
    question.indexes = indexes_for(question).at(0);
    m_work.installer.start_plan(question);
  }

  std::variant<Plan, Obstacle> run() {
    // The first harm is the news. What the installer says once that is ruled out only follows from
    // it.
    std::optional<Problem> harm;
    std::optional<VersionConflict> instead_of_along;
    for (int round = 0; round < k_most_questions; ++round) {
      auto answer = ask(m_wheels);
      if (answer.failure && instead_of_along) {
        m_along.clear();
        m_holds.push_back(*instead_of_along);
        answer = ask(m_wheels);
      }
      instead_of_along.reset();
      if (answer.failure) {
        return Obstacle{harm.value_or(no_set(*answer.failure)), suspects_of_failure()};
      }
      if (!answer.needs_build.empty()) {
        return Obstacle{{DependencyNeedsBuild{answer.needs_build}, Certainty::certain}, suspects()};
      }
      for (const auto* wheel : m_wheels) {
        if (const auto& name = wheel->candidate.file().name; !answer.versions.contains(name)) {
          throw InstallStopped({InstalledElsewhere{name}, Certainty::observed});
        }
      }
      const auto changes = changes_in(answer.versions);
      if (const auto tied = from_wrong_index(changes); !tied.empty()) {
        return Obstacle{{DependenciesTiedToIndex{tied}, Certainty::certain}};
      }
      if (auto problem = forbidden_in(changes)) {
        return Obstacle{*problem, problem->is<HashNotGiven>() ? std::vector<size_t>() : suspects()};
      }
      if (const auto pins = pins_broken_by(changes, m_target); !pins.empty()) {
        const auto change = std::ranges::find(changes, pins[0].package, &Change::name);
        harm = harm.value_or(
            Problem(NeedsWhatIsHeld{change->name + " " + change->to, pins[0]}, Certainty::certain));
        append(m_holds, pins);
        continue;
      }
      m_work.watcher.on_phase(Phase::fetching);
      m_work.installer.fill_stage();
      auto plan = staged_plan(changes);
      plan.dependency_words = words_for(plan, answer);
      auto found = judge_plan(plan, m_work);
      found = found ? found : judge_optional_torch(plan, m_work.job);
      if (!found) {
        return plan;
      }
      harm = harm.value_or(found->problem);
      if (!found->along.empty()) {
        m_along.push_back(found->along);
        instead_of_along = found->cure;
      } else if (found->cure) {
        m_holds.push_back(*found->cure);
      } else {
        return Obstacle{found->problem, suspects(found->package), found->limit};
      }
    }
    return Obstacle{harm.value(), suspects()};
  }

 private:
  Strings constraint_lines() const {
    const auto& file = m_work.job.requirements;
    Strings lines;
    for (const auto& hold : m_holds) {
      add_unique(lines, hold.package + hold.allowed.str());
    }
    for (auto constraint : file.constraints) {
      const auto hashes = file.hashes_for(constraint.name);
      if (constraint.applies(m_target.markers()) &&
          chosen_for(constraint.name, m_wheels) == nullptr &&
          (!constraint.url.empty() || !hashes.empty())) {
        constraint.extras.clear();
        std::erase(lines, constraint.str());
        lines.push_back(constraint.str());
        for (const auto& hash : file.requires_hashes ? hashes : Strings()) {
          lines.back() += " --hash=sha256:" + hash;
        }
      }
    }
    return lines;
  }

  Question question_about(const std::vector<const Choice*>& wheels) const {
    const auto& file = m_work.job.requirements;
    Question question{.wheels = wheels,
                      .along = m_along,
                      .constraints = constraint_lines(),
                      .may_build = m_work.may_build,
                      .allows_prereleases = file.allows_prereleases};
    append(question.may_build, file.formats.from_source);
    question.has_hashes = std::ranges::any_of(
        question.constraints, [](const std::string& line) { return contains(line, " --hash="); });
    question.has_dependencies =
        !m_along.empty() || !file.constraints.empty() || file.has_installers_constraints ||
        std::ranges::any_of(
            wheels, [&](const Choice* wheel) { return lacks_something(*wheel, wheels, m_target); });
    for (const auto* other : m_wheels) {
      if (!has(wheels, other)) {
        question.constraints.push_back(other->candidate.file().name + " @ " +
                                       file_url(other->path));
      }
    }
    return question;
  }

  std::vector<Indexes> indexes_for(const Question& question) const {
    if (!question.has_dependencies) {
      return {{.offline = true}};
    }
    if (m_work.indexes.empty()) {
      m_work.indexes = indexes_to_try(m_work.job);
    }
    return m_work.indexes;
  }

  InstallerDriver::Answer ask(const std::vector<const Choice*>& wheels) {
    auto question = question_about(wheels);
    if (question.has_dependencies && !std::exchange(m_has_asked, true)) {
      m_work.watcher.on_phase(Phase::planning);
    }
    InstallerDriver::Answer answer;
    for (const auto& indexes : indexes_for(question)) {
      question.indexes = m_last_indexes = indexes;
      if (answer = m_work.installer.plan(question); !answer.failure) {
        break;
      }
      // An outage is no reason to take another index's package, or an older version.
      if (answer.fault != Fault::no_solution) {
        stop_over(answer);
      }
    }
    return answer;
  }

  /// Only parts of each wheel were read, and damage elsewhere is a likely cause.
  [[noreturn]] void stop_over(const InstallerDriver::Answer& answer) const {
    if (answer.fault != Fault::outage) {
      for (const auto* wheel : m_wheels) {
        require_whole(*wheel, m_work.job.services.network(m_target), m_work.rules());
      }
    }
    throw InstallStopped(installer_breakdown(answer, m_target, m_work.destination));
  }

  Problem no_set(const Outcome& outcome) const {
    const auto said = conflict_in(outcome);
    NoDependencySet cause{
        .without_wheel = name_after(m_work.rules().install.no_wheel_of, outcome.out + outcome.err)};
    for (const auto& hold : m_holds) {
      if (hold.package == cause.without_wheel && !hold.installed.empty()) {
        cause.without_wheel.clear();
      }
      if (contains(said, " " + hold.package + hold.allowed.str().substr(0, 1))) {
        add_unique(cause.holds, hold.package + hold.allowed.str() +
                                    (hold.installed.empty() || hold.installed == hold.package
                                         ? ""
                                         : " for " + hold.installed));
      }
    }
    return {cause, Certainty::observed, last_lines(said, k_installer_lines)};
  }

  /// The wheel that is `package`, or else all that bring anything along, the last first.
  std::vector<size_t> suspects(const std::string& package = {}) const {
    std::vector<size_t> indexes;
    for (size_t index = m_wheels.size(); index-- > 0;) {
      if (m_wheels[index]->candidate.file().name == package) {
        return {index};
      }
      if (lacks_something(*m_wheels[index], m_wheels, m_target)) {
        indexes.push_back(index);
      }
    }
    return indexes.empty() ? std::vector{m_wheels.size() - 1} : indexes;
  }

  std::vector<size_t> suspects_of_failure() {
    auto all = suspects();
    for (const size_t index :
         all.size() > 1 && all.size() <= k_most_asked_alone ? all : std::vector<size_t>()) {
      if (ask({m_wheels[index]}).failure) {
        return {index};
      }
    }
    // They exclude each other, and any wheel may be the one that a dependency cannot work with.
    for (size_t index = m_wheels.size(); all.size() > 1 && index-- > 0;) {
      add_unique(all, index);
    }
    return all;
  }

  Changes changes_in(const std::map<std::string, std::string>& versions) const {
    Changes changes;
    for (const auto& [name, version] : versions) {
      const auto* installed = m_target.package(name);
      changes.push_back({name, installed != nullptr ? installed->version : "", version,
                         chosen_for(name, m_wheels) == nullptr});
    }
    std::ranges::stable_sort(changes, {}, &Change::is_dependency);
    return changes;
  }

  Strings from_wrong_index(const Changes& changes) const {
    Strings names;
    for (const auto& change : changes) {
      if (change.is_dependency && change.name != k_torch) {
        names.push_back(change.name);
      }
    }
    return tied_to_other_index(names, m_last_indexes, m_work.job);
  }

  /// The installer's own settings can override a constraint, so its answer is not taken on trust.
  std::optional<Problem> forbidden_in(const Changes& changes) const {
    const auto& file = m_work.job.requirements;
    for (const auto& change : changes) {
      if (change.name == k_torch && m_target.keeps_torch()) {
        return Problem(OverwritesTorch{change.name, change.name}, Certainty::certain);
      }
      if (file.requires_hashes && file.hashes_for(change.name).empty()) {
        return Problem(HashNotGiven{change.name}, Certainty::certain);
      }
      const auto version = Version::parse(change.to);
      for (const auto& hold : m_holds) {
        if (hold.package == change.name && version && !hold.allowed.allows(*version)) {
          return Problem(NeedsWhatIsHeld{change.name + " " + change.to, hold}, Certainty::certain);
        }
      }
    }
    return std::nullopt;
  }

  Plan staged_plan(const Changes& changes) const {
    Plan plan;
    const auto staged = find_distributions({m_work.stage.site()});
    for (auto change : changes) {
      const auto package = std::ranges::find(staged, change.name, &Distribution::name);
      if (package == staged.end()) {
        fail_corrupt(fmt::format("the wheel of {} holds no package of that name", change.name));
      }
      change.to = package->version;
      auto files = recorded_files(*package);
      std::erase_if(
          files, [&](const std::string& path) { return !is_under(path, m_work.stage.prefix()); });
      plan.packages.push_back(
          {change, *package, std::move(files), chosen_for(change.name, m_wheels)});
    }
    const auto measure = [&] {
      plan.footprint = footprint_of(plan.packages, plan.twins, m_work.stage, m_work.destination,
                                    m_target, m_work.rules());
    };
    measure();
    plan.twins = m_work.is_move ? needless_twins(plan, m_work) : plan.twins;
    if (!plan.twins.empty()) {
      measure();
    }
    return plan;
  }

  Strings words_for(const Plan& plan, const InstallerDriver::Answer& answer) const {
    Strings words;
    for (const auto& change : plan.changes()) {
      if (const auto url = answer.urls.find(change.name);
          change.is_dependency && !change.to.empty()) {
        words.push_back(change.name +
                        (url != answer.urls.end() ? " @ " + url->second : "==" + change.to));
      }
    }
    auto all = words.empty() ? Strings() : m_last_indexes.options();
    append(all, words);
    return all;
  }

  const InstallWork& m_work;
  const Environment& m_target;
  std::vector<const Choice*> m_wheels;
  std::vector<VersionConflict> m_holds;
  Strings m_along;
  bool m_has_asked = false;
  Indexes m_last_indexes;
};

}  // namespace

Changes Plan::changes() const {
  Changes all;
  std::ranges::transform(packages, std::back_inserter(all), &Incoming::change);
  for (const auto& twin : twins) {
    all.push_back({twin.name, twin.version, "", true});
  }
  return all;
}

const Incoming* Plan::package(const std::string& name) const {
  const auto found =
      std::ranges::find(packages, name, [](const Incoming& one) { return one.change.name; });
  return found == packages.end() ? nullptr : &*found;
}

std::vector<VersionConflict> first_holds(const ResolveJob& job) {
  const auto& target = job.judge.target();
  auto holds = held_for_torch(target, job.services.rules());
  // The installer would take a placeholder, and report success.
  for (const auto& package : job.services.rules().packages) {
    const bool is_trap = package.has_placeholder() && !package.is_prebuilt_in(target);
    if (const auto empty = is_trap ? package.impostor->versions.pinned() : std::nullopt) {
      holds.push_back({"", package.name, Specifier::parse("!=" + empty->str()).value()});
    }
  }
  for (const auto& constraint : job.requirements.constraints) {
    if (!constraint.specifier.empty() && constraint.applies(target.markers())) {
      holds.push_back({"", constraint.name, constraint.specifier});
    }
  }
  return holds;
}

std::optional<Obstacle> plain_obstacle(const InstallWork& work) {
  return obstacle_among(chosen_wheels(work.job), work);
}

std::variant<Plan, Obstacle> plan_for_chosen(const InstallWork& work) {
  return Planner(work, chosen_wheels(work.job)).run();
}

void start_plan_for(const std::vector<Choice>& likely, const InstallWork& work) {
  std::vector<const Choice*> wheels;
  for (const auto& wheel : likely) {
    wheels.push_back(&wheel);
  }
  // The installer is shown no file before its --hash has been compared.
  if (!work.job.requirements.requires_hashes && !obstacle_among(wheels, work)) {
    Planner(work, wheels).start();
  }
}

}  // namespace whlfit
