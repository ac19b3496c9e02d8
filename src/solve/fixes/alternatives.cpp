#include "whlfit/solve/fixes/alternatives.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/right_project.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/label.hpp"
#include "whlfit/solve/eligible.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/fixes/source_build.hpp"
#include "whlfit/solve/fixes/trial.hpp"
#include "whlfit/solve/pip_choice.hpp"
#include "whlfit/solve/resolver.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/supply.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <variant>

namespace whlfit {

namespace {

constexpr size_t k_most_torches = 60;

/// With only the packages that bear on a wheel's name, since it is copied for each trial.
Environment as_it_bears_on(const std::string& project, const Judge& judge) {
  std::set<std::string> kept{project, std::string(k_torch), std::string(k_numpy)};
  for (const auto& pin : judge.pins().on(project)) {
    kept.insert(pin.installed);
  }
  auto target = judge.without_packages();
  std::ranges::copy_if(judge.target().packages, std::back_inserter(target.packages),
                       [&](const Distribution& package) { return kept.contains(package.name); });
  return target;
}

/// Tries a requirement in other environments. It goes by names and rules alone, since dozens are
/// tried.
class WhatIf {
 public:
  WhatIf(const Listing& listing, const Requirement& requirement, const Judge& judge,
         ShortlistOptions options)
      : m_listing(listing),
        m_requirement(requirement),
        m_target(as_it_bears_on(requirement.name, judge)),
        m_rules(judge.rules()),
        m_options(options) {}

  Actions another_torch() const {
    // A CUDA build is of no use on another maker's GPU.
    if (!m_target.torch || (m_target.has_amd_gpu() && m_target.pasted) ||
        m_target.torch->accelerator == Accelerator::xpu) {
      return {};
    }
    const auto listing = mentioning({"-" + m_target.python->abi + "-", "-abi3-", "-none-"});
    auto trial = m_target;
    const auto torches = other_suitable_torches(m_target, m_rules);
    for (const auto& torch : torches | std::views::take(k_most_torches)) {
      trial.torch = {torch, Origin::suggestion};
      if (const auto version = version_that_fits(listing, trial)) {
        return {ChangeTorch{ChangeTorch::Aim::has_wheel, torch, m_requirement.name, *version}};
      }
    }
    return {};
  }

  Actions another_python() const {
    const auto minor = static_cast<long>(m_target.python->version[1]);
    const auto* release = m_target.torch ? m_rules.torch.release(m_target.torch->version) : nullptr;
    auto trial = m_target;
    // The first step is from a free-threaded Python to the ordinary one.
    for (const long step : {0, -1, 1, -2, 2, -3, 3}) {
      if (std::cmp_less(minor + step, m_rules.system.oldest_python[1]) ||
          (step == 0 && !m_target.python->is_free_threaded())) {
        continue;
      }
      const auto python = Python::described(Version::of({3, static_cast<uint64_t>(minor + step)}));
      if (release != nullptr && !release->python.allows(python.version)) {
        continue;
      }
      trial.python = {python, Origin::suggestion};
      if (const auto version = version_that_fits(mentioning({"-" + python.abi + "-"}), trial)) {
        return {ChangePython{python, m_requirement.name, *version}};
      }
    }
    return {};
  }

 private:
  std::optional<Version> version_that_fits(const Listing& listing, const Environment& trial) const {
    for (const auto& contender :
         make_shortlist(listing, m_requirement, Judge(trial, m_rules), m_options).contenders) {
      const auto& facts = contender.candidate.facts;
      // Whether another torch has a real wheel of those is not in this listing.
      if (contender.doubts == 0 && (facts.names_its_torch() || !trial.torch) &&
          needs_from_elsewhere(facts, {}, trial, m_rules).empty()) {
        return contender.candidate.file().version.without_local();
      }
    }
    return std::nullopt;
  }

  /// The wheels whose URLs hold one of these texts. Trying an environment on fewer names is much
  /// faster.
  Listing mentioning(const Strings& texts) const {
    Listing result;
    std::ranges::copy_if(m_listing, std::back_inserter(result), [&](const ListedFile& file) {
      return std::ranges::any_of(texts,
                                 [&](const std::string& text) { return contains(file.url, text); });
    });
    return result;
  }

  const Listing& m_listing;
  const Requirement& m_requirement;
  Environment m_target;
  const Knowledge& m_rules;
  ShortlistOptions m_options;
};

/// As far as the rules and the names of its wheels tell.
bool compiles_against_torch(const std::string& name, const Resolution& resolution,
                            const Listing& listing, const Knowledge& rules) {
  const auto names_torch = [&](const ListedWheel& wheel) {
    return make_candidate(*wheel.file, wheel.name, rules).facts.names_its_torch();
  };
  const auto is_over_torch = [](const Rejection& one) {
    return has(std::array{Code::torch_mismatch, Code::torch_abi, Code::torch_not_cuda},
               one.reason.code());
  };
  return is_known_to_build_on_torch(name, rules) ||
         std::ranges::any_of(resolution.rejected, is_over_torch) ||
         std::ranges::any_of(wheels_in(listing, name), names_torch);
}

/// Adds what the machine lacks for the build to the findings.
Actions source_build(const Requirement& requirement, Supply& supply, const Judge& judge,
                     Resolution& resolution) {
  const auto& listing = supply.list(requirement.name, judge.target(), Scope::all);
  const auto plan =
      plan_source_build({.requirement = requirement,
                         .is_again = judge.target().package(requirement.name) != nullptr,
                         .against_torch = compiles_against_torch(requirement.name, resolution,
                                                                 listing.files, judge.rules())},
                        listing, supply, judge.target(), judge.rules());
  append(resolution.findings, weigh_all(plan.obstacles, Purpose::choose));
  return plan.build ? Actions{*plan.build} : Actions();
}

}  // namespace

void add_alternatives(Resolution& resolution, Resolver& resolver, const Requirement& requirement,
                      const Judge& judge) {
  auto& findings = resolution.findings;
  const auto stands_in_the_way = [&](const auto& test) {
    return std::ranges::any_of(findings, test, &Finding::problem);
  };
  if (!stands_in_the_way(&Problem::is<NoWheel>)) {
    // Where the sources do not answer, a build from the package's own repository is still open.
    if (!findings.empty() && !resolution.chosen &&
        std::ranges::all_of(findings, &Problem::is<SourceUnavailable>, &Finding::problem) &&
        !judge.rules().package(requirement.name).build.from.empty()) {
      const size_t last = findings.size() - 1;
      auto build = source_build(requirement, resolver.supply(), judge, resolution);
      findings[last].fixes = std::move(build);
    }
    return;
  }

  const auto no_wheel = [&]() -> Finding& {
    return *std::ranges::find_if(findings, &Problem::is<NoWheel>, &Finding::problem);
  };
  if (const auto& meant = no_wheel().problem.as<NoWheel>()->meant; !meant.empty()) {
    no_wheel().fixes = {AskUser{AskUser::To::use_other_name, meant}};
    return;
  }

  auto fixes = builds_for_own_cuda(requirement.name, judge.target(), judge.rules());
  if (auto other = resolver.resolve({requirement.name}, judge, {.shortlist = {.any_major = true}});
      other.chosen && verdict_of(other.findings) <= Verdict::risky) {
    fixes.emplace_back(
        FindWheel{.because = FindWheel::Because::other_version_fits,
                  .package = requirement.name,
                  .version = other.chosen->candidate.file().version.without_local(),
                  .is_private = is_on_files_index(other.chosen->candidate.listed, judge)});
  }
  if (stands_in_the_way(&Problem::is<NotOfficial>)) {
    fixes.emplace_back(AskUser{AskUser::To::allow_third_party});
  }
  const bool for_any_build = stands_in_the_way(outlasts_any_wheel) ||
                             stands_in_the_way(&Problem::is<VersionConflict>) ||
                             stands_in_the_way(&Problem::is<FailsBeside>);
  if (!for_any_build) {
    // A wheel that was opened and turned down has a name that promises too much.
    auto listing = resolver.supply().list(requirement.name, judge.target(), Scope::all).files;
    for (const auto& rejection : resolution.rejected) {
      std::erase_if(listing, [&](const ListedFile& file) {
        return rejection.opened && file.url == rejection.url;
      });
    }
    if (!listing.empty()) {
      const WhatIf what_if(listing, requirement, judge,
                           {.official_only = resolver.official_only()});
      append(fixes, what_if.another_torch());
      append(fixes, what_if.another_python());
    }
  }
  // By its name alone, an installer would pass over a hash.

  const auto& package = judge.rules().package(requirement.name);
  if (!for_any_build && !stands_in_the_way(&Problem::is<NeedsCudaTorch>) &&
      !judge.target().allowed_hashes.contains(requirement.name)) {
    append(fixes, source_build(requirement, resolver.supply(), judge, resolution));
  }
  if (const auto* advice = package.advice_for(judge.target());
      advice != nullptr && !for_any_build &&
      (!judge.target().is_linux() || judge.target().has_amd_gpu())) {
    fixes.emplace_back(fix_from(*advice, judge.target(), judge.rules()));
  }
  // A GPU that is too old comes with this advice already.
  const auto is_too_old_gpu = [](const Problem& problem) {
    return problem.is<GpuRefused>() && outlasts_any_wheel(problem);
  };
  if (!package.alternative.empty() && !stands_in_the_way(is_too_old_gpu)) {
    fixes.emplace_back(AskUser{AskUser::To::go_without, requirement.name});
  }
  no_wheel().fixes = those_that_hold(fixes, judge.target(), judge.rules());
  const auto torch_of = [](const Action& action) {
    const auto* change = std::get_if<ChangeTorch>(&action);
    return change == nullptr ? "" : change->torch.version.str();
  };
  // A CPU torch is often cured by the very torch that has a wheel, which is said once.
  for (auto& finding : findings) {
    std::erase_if(finding.fixes, [&](const Action& action) {
      return finding.problem.is<NeedsCudaTorch>() && !torch_of(action).empty() &&
             std::ranges::find(no_wheel().fixes, torch_of(action), torch_of) !=
                 no_wheel().fixes.end();
    });
  }
}

}  // namespace whlfit
