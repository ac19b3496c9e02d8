#include "whlfit/app/move/planner.hpp"

#include "whlfit/app/index_supply.hpp"
#include "whlfit/app/own_build.hpp"
#include "whlfit/app/reading_on.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/project/pins.hpp"
#include "whlfit/gather/wheel/editable.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/followers.hpp"
#include "whlfit/solve/holds.hpp"
#include "whlfit/solve/joint.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/torch_choice.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Damage is for `doctor` to report. What the package links to still holds torch.
WheelFacts facts_of(const Distribution& package, const Environment& target,
                    const Knowledge& rules) {
  try {
    return read_installed(package, target.version_of(k_numpy), target, rules);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    return read_installed(package, target.version_of(k_numpy), target, rules,
                          ReadScope::links_only);
  }
}

}  // namespace

bool is_about_torch(Code code) {
  return has(std::array{Code::torch_mismatch, Code::torch_abi, Code::torch_not_cuda,
                        Code::torch_untested, Code::torch_replaced, Code::cuda_runtime},
             code);
}

MovePlanner::MovePlanner(Environment target, const Strings& ignored, Services& services)
    : m_target(std::move(target)),
      m_services(services),
      m_rules(services.rules()),
      m_resolver(services.supply(m_target, services.read_requirements({}, m_target)),
                 {.official_only = services.settings.sources.official_only,
                  .prefers_default_index = true}) {
  m_resolver.supply().will_download = true;
  const auto& packages = m_target.packages;
  m_users.resize(packages.size());
  parallel_for(packages.size(), worker_count(), [&](size_t index) {
    const auto& package = packages[index];
    if (package.name == k_torch || m_rules.cuda.brings_libraries(package.name) ||
        has(ignored, package.name)) {
      return;
    }
    auto facts = std::make_shared<WheelFacts>(facts_of(package, m_target, m_rules));
    const auto links_torch = [&](const Binary& binary) {
      return binary.library && m_rules.torch.is_linked_by(*binary.library);
    };
    if (is_tied_to_torch(*facts, m_target, m_rules) ||
        std::ranges::any_of(facts->binary_list(), links_torch)) {
      m_users[index] = {&package, std::move(facts)};
    }
  });
  std::erase_if(m_users, [](const auto& user) { return user.first == nullptr; });
  // With a torch, the constraints on it are left out.
  auto without_torch = m_target;
  without_torch.torch = Fact<Torch>::found(std::nullopt, Origin::none);
  m_constraints = AskedVersions(services.read_requirements({}, without_torch), m_target).all();
  m_constraints[std::string(k_torch)];
}

bool MovePlanner::can_move_torch() const {
  const auto* package = m_target.package(k_torch);
  return package == nullptr ? !m_target.torch
                            : m_target.torch && m_target.torch->ngc.empty() &&
                                  !is_own_or_condas(*package, m_target, m_services);
}

void MovePlanner::require_movable_torch() const {
  if (!m_target.torch) {
    fail_usage("there is no torch here to move",
               "`whlfit resolve torch` finds the build for this machine.");
  }
  if (!can_move_torch()) {
    fail_usage("this torch did not come from a wheel, so whlfit leaves it alone",
               "Change it with conda, or take another image or build.");
  }
}

std::vector<Torch> MovePlanner::torches(const Specifier& asked) const {
  const auto own = m_target.torch_build().value_or(TorchBuild());
  const auto told = torch_channel_of({}, m_services.installer(m_target));
  auto all = torches_within(
      asked, told.empty() && m_target.torch && own.lacks_cuda() ? own.channel() : told, m_target,
      m_rules);
  std::erase_if(all, [&](const Torch& torch) { return !allows_build(constraint(), torch); });
  std::ranges::stable_sort(all, std::greater(), [&](const Torch& torch) {
    return std::pair{torch.version.base(),
                     torch.cuda && own.cuda && (*torch.cuda)[0] == (*own.cuda)[0]};
  });
  return all;
}

Environment MovePlanner::target_with(const std::optional<Torch>& torch,
                                     const Strings& moving) const {
  auto target =
      torch ? with_described_torch(m_target, *torch, Origin::suggestion, m_rules) : m_target;
  // An install must know all that is there now.
  target.packages = m_target.packages;
  target.moves_torch = torch.has_value();
  target.gets_needs_from_elsewhere = true;
  for (auto& package : target.packages) {
    package.is_being_replaced = has(moving, package.name) || (torch && package.name == k_torch);
  }
  for (const auto& name : moving) {
    target.asked_for[name];
  }
  return target;
}

Strings MovePlanner::failing_with(const std::optional<Torch>& torch) const {
  const Judge judge(
      torch ? with_described_torch(m_target, *torch, Origin::suggestion, m_rules) : m_target,
      m_rules);
  const auto is_over_torch = [](const Finding& finding) {
    return is_cured_by_another_wheel(finding) && is_about_torch(finding.problem.code());
  };
  Strings names;
  for (const auto& [package, facts] : m_users) {
    // Its pin is quick to compare.
    if (!judge_torch_pin(*facts, judge.target()).empty() ||
        (!facts->binary_list().empty() &&
         std::ranges::any_of(
             weigh_all(
                 assess_reading_on({readable(*facts, *package, judge)}, judge).wheels[0].problems,
                 Purpose::examine),
             is_over_torch))) {
      names.push_back(package->name);
    }
  }
  return names;
}

/// NVIDIA's wheels for two CUDA majors share some paths, so the later one overwrites the other.
std::vector<Requirement> MovePlanner::overwritten_needs(const Candidate& torch) const {
  std::vector<Requirement> needs;
  for (const auto& need : applicable(torch.facts.requires_dist(), m_target.markers())) {
    const auto* package = m_target.package(need.name);
    const auto is_changed = [&](const std::string& path) {
      return has_other_size_than_recorded(*package, path);
    };
    if (m_rules.cuda.is_package(need.name) && is_met(need, m_target) &&
        std::ranges::any_of(native_files(*package), is_changed)) {
      needs.push_back({.name = need.name,
                       .specifier = compared_with("==", m_target.version_of(need.name).value())});
    }
  }
  return needs;
}

MovePlanner::Outcome MovePlanner::plan(const std::optional<Torch>& torch, const Strings& failing,
                                       const std::vector<Requirement>& also, bool only_newer) {
  JointRequest request{.wanted = also};
  // Another torch brings its own.
  std::erase_if(request.wanted, [&](const Requirement& line) {
    return torch && (m_rules.cuda.is_package(line.name) || line.name == k_triton);
  });
  for (const auto& name : failing) {
    if (std::ranges::find(also, name, &Requirement::name) == also.end()) {
      const auto version = m_target.version_of(name).value_or(Version());
      request.wanted.push_back(
          {.name = name, .specifier = only_newer ? compared_with(">=", version) : Specifier()});
      request.preferred[name] = version;
    }
  }
  for (auto& line : request.wanted) {
    line.specifier.add(m_constraints[line.name]);
  }
  Strings moving;
  std::ranges::transform(request.wanted, std::back_inserter(moving), &Requirement::name);
  Move move{.before = m_target.packages, .report = {target_with(torch, moving)}};
  auto& target = move.report.target;

  Outcome outcome;
  std::vector<Outage> outages;
  const Judge by_names(target, m_rules);
  for (const auto& line : request.wanted) {
    const auto* package = m_target.package(line.name);
    const bool is_own = package != nullptr && is_own_or_condas(*package, m_target, m_services);
    append(outcome.own_builds, is_own ? Strings{line.name} : Strings());
    if (is_own || (torch && !has_likely_wheel(line, m_resolver.supply(), by_names,
                                              m_resolver.official_only()))) {
      outcome.blockers.push_back(line.name);
      // With a source down, nobody can say that it has no wheel.
      for (const auto& outage :
           is_own && !tidy_file_name(direct_url_of(*package)).ends_with(".whl")
               ? std::vector<Outage>()
               : m_resolver.supply().list(line.name, target, Scope::all).outages) {
        add_unique(outages, outage);
      }
    }
  }
  for (const auto& outage : outages) {
    append(outcome.findings,
           weigh_all({{SourceUnavailable{outage}, Certainty::open}}, Purpose::choose));
  }
  if (!outcome.blockers.empty()) {
    return outcome;
  }
  if (torch) {
    auto wheel = find_torch_wheel(m_resolver.supply(), by_names);
    if (!wheel.chosen) {
      return {std::nullopt, {std::string(k_torch)}, wheel.findings};
    }
    if (const auto old = std::ranges::find(target.packages, k_torch, &Distribution::name);
        old != target.packages.end()) {
      old->requires_dist = wheel.chosen->candidate.facts.requires_dist();
    }
    append(request.wanted, overwritten_needs(wheel.chosen->candidate));
    move.wanted.push_back({.name = std::string(k_torch), .url = wheel.chosen->url});
    move.report.results.push_back(std::move(wheel));
  }
  const Judge judge(target, m_rules);
  m_resolver.expect(request.wanted);
  auto joint = choose_together(m_resolver, request, judge);
  if (joint.lacking) {
    return {std::nullopt, {request.wanted[*joint.lacking].name}, joint.results.back().findings};
  }
  if (joint.clash) {
    return {std::nullopt, moving, weigh_all({*joint.clash}, Purpose::choose)};
  }
  if (const auto doubted = std::ranges::find_if(joint.results, is_for_another_torch);
      doubted != joint.results.end()) {
    return {std::nullopt, {doubted->chosen.value().candidate.file().name}};
  }
  for (const auto& package : m_target.packages) {
    // An install names a package of conda's that it replaces.
    if (const auto version = Version::parse(package.version);
        version && is_own_build(package, m_target, m_services)) {
      move.holds.push_back({.name = package.name, .specifier = compared_with("==", *version)});
    }
  }
  append(move.wanted, request.wanted);
  append(move.report.results, joint.results);
  add_followers(move.report, move.wanted, {}, m_resolver, judge);
  return {std::move(move)};
}

}  // namespace whlfit
