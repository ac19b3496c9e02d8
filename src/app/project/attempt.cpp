#include "whlfit/app/project/attempt.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/project/limits.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/wheel/sdist.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/standing.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

using End = Attempt::End;

constexpr int k_most_rounds = 16;
constexpr int k_most_steps_back = 4;

class Attempter {
 public:
  Attempter(const std::optional<Torch>& torch, const SetWork& work)
      : m_work(work),
        m_rules(work.job.rules),
        m_target(work.target),
        m_wanted(work.bound),
        m_preferred(work.preferred) {
    if (torch) {
      const bool is_given = m_target.torch.origin() == Origin::option;
      m_target = with_described_torch(std::move(m_target), *torch,
                                      is_given ? Origin::option : Origin::suggestion, m_rules);
    }
    if (torch && m_rules.torch.needs_numpy_1(torch->version)) {
      m_limits.push_back(
          {.name = std::string(k_numpy), .specifier = compared_with("<", Version::of({2}))});
    }
  }

  Attempt run() {
    if (m_target.torch && !find_torch()) {
      return {.target = m_target, .chosen = {m_torch.value()}, .suspects = {std::string(k_torch)}};
    }
    // The first fault is the news. Those after it follow from what was tried against it.
    std::optional<Attempt> first_fault;
    for (int round = 0; round < k_most_rounds; ++round) {
      m_goes_on = false;
      auto attempt = one_round();
      if (attempt.end == End::found || attempt.lacks_torch) {
        for (const auto& limit : m_limits) {
          if (const auto user = m_tried.find(limit.str()); user != m_tried.end()) {
            attempt.problems.emplace_back(HeldForAnother{limit.str(), user->second},
                                          Certainty::remark);
          }
        }
        return attempt;
      }
      if (!m_goes_on && m_instead) {
        m_limits.back() = *std::exchange(m_instead, std::nullopt);
        m_goes_on = true;
      }
      // Where no other version will do either, the reason may lie elsewhere, as in the GPU.
      const bool says_more = attempt.end == End::no_wheel && !attempt.suspects.empty() &&
                             m_tried.empty() && m_steps_back == 0 &&
                             verdict_of(attempt.chosen.at(0).findings) == Verdict::incompatible;
      if (says_more || (!first_fault && (!m_goes_on || !attempt.suspects.empty()))) {
        first_fault = std::move(attempt);
      }
      if (!m_goes_on) {
        break;
      }
    }
    return first_fault.value_or(Attempt{
        .end = End::no_set, .target = m_target, .problems = {{NoSetFound{}, Certainty::certain}}});
  }

 private:
  bool find_torch() {
    auto& supply = m_work.resolver.supply();
    const auto is_file = [](const auto& line) {
      return line.requirement.name == k_torch && !line.requirement.url.empty();
    };
    if (const auto line = std::ranges::find_if(m_work.file.lines, is_file);
        line != m_work.file.lines.end()) {
      auto candidate = named_by_user(line->requirement, supply, m_rules);
      supply.read_metadata(candidate);
      m_torch = {.requirement = std::string(k_torch),
                 .chosen = Choice{candidate, supply.mirrored(candidate.listed.url)}};
    } else {
      m_torch = find_torch_wheel(supply, Judge(m_target, m_rules));
    }
    if (!m_torch->chosen) {
      return false;
    }
    const auto& facts = m_torch->chosen->candidate.facts;
    // Without its requirements the set would lack all of CUDA.
    if (!facts.metadata) {
      m_torch->findings = weigh_all(
          {{NotRead{NotRead::Part::metadata, "", facts.metadata.why_unknown().value_or(Unknown())},
            Certainty::open}},
          Purpose::choose);
      m_torch->chosen.reset();
      return false;
    }
    m_target.packages.push_back(
        {std::string(k_torch), m_target.torch->version.str(), facts.requires_dist()});
    return true;
  }

  Environment limited_target() const {
    auto target = m_target;
    for (const auto& limit : m_limits) {
      target.asked_versions[limit.name].add(limit.specifier);
    }
    return target;
  }

  JointChoice choose(const Judge& judge) const {
    JointRequest request{.wanted = m_wanted,
                         .preferred = m_preferred,
                         .options = {.effort = Resolver::Effort::second_look}};
    for (auto& line : request.wanted) {
      const auto asked = judge.target().asked_versions.find(line.name);
      line.specifier = asked == judge.target().asked_versions.end() || !line.url.empty()
                           ? Specifier()
                           : asked->second;
    }
    std::ranges::transform(m_work.file.overrides, std::back_inserter(request.overridden),
                           &Requirement::name);
    m_work.resolver.expect(request.wanted);
    return choose_together(m_work.resolver, std::move(request), judge);
  }

  Attempt failure(End end, Strings suspects) const {
    return {.end = end, .target = m_target, .suspects = std::move(suspects)};
  }

  bool has_only_sources(const Requirement& line) const {
    const auto& listing = m_work.resolver.supply().list(line.name, m_target, Scope::installer);
    return listing.files.empty() && listing.has_sources_within(line.specifier);
  }

  Attempt without_wheel(Resolution result, size_t index) {
    const auto line = m_wanted[index];
    auto attempt = failure(End::no_wheel, {line.name, std::string(k_torch)});
    attempt.lacks_torch =
        !m_target.torch &&
        std::ranges::any_of(result.findings, &Problem::is<NoTorch>, &Finding::problem);
    attempt.chosen = {result};
    if (attempt.lacks_torch) {
      attempt.built = {line.name};
    } else if (may_be_built(line, m_rules) &&
               (m_rules.is_bound_to_torch(line.name) || has_only_sources(line))) {
      m_unbuilt.emplace(line.name, std::move(result));
      m_wanted.erase(m_wanted.begin() + static_cast<long>(index));
      attempt.suspects.clear();
      m_goes_on = true;
    }
    return attempt;
  }

  /// The requirements of a wheel that is out of reach are those of its sources.
  std::optional<Strings> needs_of(const Candidate& wheel) const {
    if (wheel.facts.metadata) {
      return wheel.facts.requires_dist();
    }
    const auto& archives = m_work.resolver.supply()
                               .list(wheel.file().name, m_target, Scope::installer)
                               .source_archives;
    const auto same =
        std::ranges::find(archives, wheel.file().version.without_local(), &ListedSources::version);
    return same == archives.end()
               ? std::nullopt
               : read_sdist(m_work.job.services.network(m_target), same->file).requires_dist;
  }

  Fixed as_fixed(Resolution& result) const {
    const auto& [candidate, url, details, extras, path] = result.chosen.value();
    const auto& file = candidate.file();
    const auto told = candidate.facts.metadata ? Version::parse(candidate.facts.metadata->version)
                                               : file.version.without_local();
    const auto needs = needs_of(candidate);
    if (!needs) {
      append(result.findings,
             weigh_all({{DependenciesUnknown{}, Certainty::possible}}, Purpose::choose));
    }
    auto listed = candidate.listed;
    listed.url = url;
    return {{.name = file.name,
             .version = file.version,
             .from = listed.from_default_index && file.version.local.empty()
                         ? LockedPackage::From::index
                         : LockedPackage::From::url,
             .wheels = {listed},
             .is_labelled = told != file.version},
            needs.value_or(Strings())};
  }

  RestQuestion question_for(std::vector<Resolution>& chosen) const {
    RestQuestion question{.constraints = m_work.file.constraints, .preferred = m_preferred};
    append(question.constraints, m_limits);
    append(question.constraints, foreseen_limits(limited_target(), m_rules));
    std::ranges::transform(m_work.file.lines, std::back_inserter(question.lines),
                           &RequirementsFile::Line::requirement);
    for (const auto& line : m_also) {
      question.lines.push_back(Requirement::parse(line));
    }
    for (auto& result : chosen) {
      question.fixed.push_back(as_fixed(result));
      // Many an extension does not require the torch that it links to.
      if (m_torch && result.chosen.value().details.builds_on_torch) {
        question.lines.push_back({std::string(k_torch)});
      }
    }
    // The draft spares the resolver its search. Once a choice differs, it would hold others back.
    const auto is_as_drafted = [&](const Fixed& one) {
      const auto drafted = m_work.drafted.find(one.package.name);
      return drafted == m_work.drafted.end() ||
             drafted->second.without_local() == one.package.version.value().without_local();
    };
    if (m_limits.empty() && std::ranges::all_of(question.fixed, is_as_drafted)) {
      question.preferred.insert(m_work.drafted.begin(), m_work.drafted.end());
    }
    return question;
  }

  /// From now on whlfit chooses it. Returns whether that is new.
  bool take_over(const std::string& name, const std::optional<Version>& version) {
    if (name == k_torch || m_unbuilt.contains(name) ||
        std::ranges::find(m_wanted, name, &Requirement::name) != m_wanted.end()) {
      return false;
    }
    if (version) {
      m_preferred.insert_or_assign(name, *version);
    }
    m_wanted.push_back({name});
    return m_goes_on = true;
  }

  Attempt without_set(const RestAnswer& answer, const std::vector<Resolution>& chosen) {
    auto attempt = failure(End::no_set, {});
    attempt.problems = {answer.failure.value()};
    if (const auto* lack = answer.failure->as<NoWheel>();
        lack != nullptr && m_unbuilt.contains(lack->requirement.name)) {
      attempt = failure(End::no_wheel, {lack->requirement.name, std::string(k_torch)});
      attempt.chosen = {m_unbuilt.at(lack->requirement.name)};
      return attempt;
    }
    if (!answer.failure->is<NoSetFound>()) {
      attempt.is_hopeless = true;
      return attempt;
    }
    for (const auto& [name, result] : m_unbuilt) {
      if (answer.lacks(name)) {
        attempt = failure(End::no_wheel, {name, std::string(k_torch)});
        attempt.chosen = {result};
        return attempt;
      }
    }
    for (const auto& line : m_work.file.lines) {
      const auto& name = line.requirement.name;
      // It may be in a source that only whlfit can read.
      if (answer.lacks(name) &&
          !m_work.resolver.supply().list(name, m_target, Scope::all).files.empty() &&
          take_over(name, std::nullopt)) {
        return failure(End::no_set, {});
      }
      if (answer.mentions(name)) {
        add_unique(attempt.suspects, name);
      }
    }
    // Stepping back is a guess, where the joint choice would try all.
    for (const auto& name : m_on_torch) {
      take_over(name, std::nullopt);
    }
    attempt.is_hopeless = !answer.mentions(std::string(k_torch)) && m_limits.empty() && !m_goes_on;
    for (const auto& result : chosen | std::views::reverse) {
      const auto& file = result.chosen.value().candidate.file();
      if (file.name == k_torch || !answer.mentions(file.name)) {
        continue;
      }
      attempt.is_hopeless = false;
      add_unique(attempt.suspects, file.name);
      step_back(file.name, file.version);
    }
    return attempt;
  }

  bool is_pinned(const std::string& name) const {
    const auto asked = m_target.asked_versions.find(name);
    return asked != m_target.asked_versions.end() && asked->second.pinned();
  }

  void step_back(const std::string& name, const Version& version) {
    if (!m_goes_on && !is_pinned(name) && ++m_steps_back <= k_most_steps_back) {
      m_limits.insert(m_limits.begin(), other_than(name, version));
      m_goes_on = true;
    }
  }

  /// Where it does, this sees to it that the next round has a cure.
  bool fails(const LockedPackage& package, const Judged& judged) {
    const auto findings = findings_in_lock(own_problems(judged.problems));
    if (findings.empty() || findings[0].weight.severity != Severity::error) {
      return false;
    }
    if (!package.version) {
      return true;
    }
    const auto limit = limit_against(findings[0].problem);
    if (limit && m_tried.emplace(limit->str(), package.name).second) {
      m_limits.push_back(*limit);
      m_instead = is_pinned(package.name)
                      ? std::nullopt
                      : std::optional(other_than(package.name, *package.version));
      m_goes_on = true;
    } else if (!take_over(package.name, package.version)) {
      step_back(package.name, *package.version);
    }
    return true;
  }

  void add_undeclared_needs(const PackageSet& set) {
    for (const auto& package : set) {
      for (const auto& [versions, name] : m_rules.package(package.name).undeclared) {
        const auto* torch = find_package(set, std::string(k_torch));
        const auto line = name == k_triton && m_work.target.is_windows()
                              ? m_rules.windows.triton_requirement(torch != nullptr ? torch->version
                                                                                    : std::nullopt)
                              : name;
        if (package.version && versions.allows(*package.version) &&
            find_package(set, project_required_by(line)) == nullptr && !has(m_also, line)) {
          m_also.push_back(line);
          m_goes_on = true;
        }
      }
    }
  }

  Attempt judged(Attempt attempt) {
    m_work.set_judge.complete(attempt.packages);
    const auto& set = attempt.packages;
    attempt.lacks_torch = !m_torch && find_package(set, k_torch) != nullptr;
    for (const auto& package : set) {
      if (package.is_built() && package.from == LockedPackage::From::index &&
          m_rules.is_bound_to_torch(package.name)) {
        attempt.built.push_back(package.name);
        attempt.lacks_torch = attempt.lacks_torch || !m_torch;
        take_over(package.name, package.version);
      }
    }
    add_undeclared_needs(set);
    if (m_goes_on || attempt.lacks_torch) {
      return attempt;
    }
    attempt.judged = m_work.set_judge.judge(set, m_target, attempt.chosen);
    for (size_t index = 0; index < set.size(); ++index) {
      auto& one = attempt.judged.packages[index];
      if (one.details.builds_on_torch && set[index].from == LockedPackage::From::index) {
        m_on_torch.insert(one.name);
      }
      if (!m_torch && has_cause<NoTorch>(one.problems)) {
        attempt.lacks_torch = true;
        attempt.built.push_back(one.name);
      } else if (attempt.suspects.empty() && fails(set[index], one)) {
        attempt.suspects.push_back(one.name);
      }
      // With a source down, nobody can say that it has no wheel.
      if (const auto lack = m_unbuilt.find(one.name);
          lack != m_unbuilt.end() && set[index].is_built()) {
        for (const auto& finding : lack->second.findings) {
          append(attempt.problems,
                 finding.problem.is<SourceUnavailable>() ? Problems{finding.problem} : Problems());
        }
      }
    }
    attempt.end =
        attempt.suspects.empty() && !attempt.lacks_torch ? End::found : End::does_not_work;
    return attempt;
  }

  Attempt one_round() {
    const Judge judge(limited_target(), m_rules);
    auto joint = choose(judge);
    if (joint.lacking) {
      return without_wheel(std::move(joint.results.back()), *joint.lacking);
    }
    if (joint.clash) {
      auto attempt = failure(End::clash, {});
      std::ranges::transform(m_wanted, std::back_inserter(attempt.suspects), &Requirement::name);
      if (const auto* clash = joint.clash->as<RequirementsClash>()) {
        attempt.suspects.insert(attempt.suspects.begin(), clash->package);
      }
      attempt.problems = {*joint.clash};
      return attempt;
    }
    if (m_torch) {
      joint.results.insert(joint.results.begin(), *m_torch);
    }
    auto answer = m_work.rest.resolve(question_for(joint.results));
    if (answer.failure) {
      return without_set(answer, joint.results);
    }
    m_instead.reset();
    std::erase_if(joint.results, [&](const Resolution& result) {
      return find_package(answer.packages, result.chosen.value().candidate.file().name) == nullptr;
    });
    return judged({.end = End::does_not_work,
                   .target = m_target,
                   .chosen = std::move(joint.results),
                   .packages = std::move(answer.packages)});
  }

  const SetWork& m_work;
  const Knowledge& m_rules;
  Environment m_target;
  std::optional<Resolution> m_torch;
  std::vector<Requirement> m_wanted;
  Versions m_preferred;
  std::vector<Requirement> m_limits;
  std::optional<Requirement> m_instead;         ///< Of the last limit, should that leave no set.
  Strings m_also;                               ///< What packages need and do not require.
  std::map<std::string, std::string> m_tried;   ///< Each limit, and the package that it is for.
  std::set<std::string> m_on_torch;             ///< As their binaries have shown.
  std::map<std::string, Resolution> m_unbuilt;  ///< Why each is left to its sources.
  int m_steps_back = 0;
  bool m_goes_on = false;
};

}  // namespace

bool may_be_built(const Requirement& line, const Knowledge& rules) {
  // The sources of those are for the same torch as their wheels, or are another project's.
  const auto& known = rules.package(line.name);
  return line.url.empty() && known.torch_for.empty() && !known.follows_torch && !known.impostor;
}

Findings findings_in_lock(const Problems& problems) {
  auto weighed = problems;
  for (auto& problem : weighed) {
    const bool is_machines = problem.code() == Code::library_missing && problem.is_failure();
    const auto* unread = problem.as<NotRead>();
    const bool is_unread = problem.certainty() == Certainty::open && !problem.is<NoTorch>() &&
                           problem.code() != Code::source_unavailable &&
                           (unread == nullptr || unread->part != NotRead::Part::libraries);
    problem = is_machines || is_unread ? problem.with(Certainty::possible) : problem;
  }
  return weigh_all(weighed, Purpose::choose);
}

Attempt attempt_with(const std::optional<Torch>& torch, const SetWork& work) {
  return Attempter(torch, work).run();
}

}  // namespace whlfit
