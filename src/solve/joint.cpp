#include "whlfit/solve/joint.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/verdict.hpp"
#include "whlfit/model/causes/project.hpp"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Beyond the one that each package takes.
constexpr size_t k_most_steps = 400;

using Culprits = std::set<size_t>;

struct Need {
  std::string package;
  Demand demand;
  std::optional<size_t> owner;  ///< The choice that has it.
};

std::string label_of(const Candidate& candidate) {
  return candidate.file().name + " " + candidate.file().version.without_local().str();
}

class Search {
 public:
  Search(Resolver& resolver, const JointRequest& request, const Judge& judge)
      : m_resolver(resolver), m_request(request), m_judge(judge), m_fixed(request.wanted.size()) {
    const auto& target = judge.target();
    for (const auto& [package, allowed] : target.asked_versions) {
      m_needs.push_back({package, {"", allowed}});
    }
    if (target.torch && judge.rules().torch.needs_numpy_1(target.torch->version) &&
        !(target.version_of(k_numpy) >= Version::of({2}))) {
      m_needs.push_back(
          {std::string(k_numpy),
           {"torch " + target.torch->version.str(), compared_with("<", Version::of({2}))}});
    }
    put_users_first();
  }

  JointChoice run() {
    if (extend(0)) {
      return {m_request.alone, std::nullopt,
              m_clash.value_or(Problem(NoSetFound{}, Certainty::certain))};
    }
    JointChoice choice;
    for (auto& result : m_fixed) {
      choice.results.push_back(std::move(result.value()));
    }
    return choice;
  }

 private:
  const Candidate& alone(size_t index) const {
    return m_request.alone[index].chosen.value().candidate;
  }

  std::optional<size_t> index_of(const std::string& package) const {
    for (size_t index = 0; index < m_fixed.size(); ++index) {
      if (alone(index).file().name == package) {
        return index;
      }
    }
    return std::nullopt;
  }

  /// torch is the judge's to compare.
  std::vector<Need> needs_of(const Candidate& candidate, size_t index) const {
    const auto& target = m_judge.target();
    const auto& file = candidate.file();
    std::vector<Need> needs;
    const auto add = [&](const std::string& package, const Specifier& allowed) {
      if (package != k_torch && package != file.name && !allowed.empty()) {
        needs.push_back({package, {label_of(candidate), allowed}, index});
      }
    };
    for (const auto& need : requirements_with(m_request.wanted[index].extras,
                                              candidate.facts.requires_dist(), target)) {
      if (!has(m_request.overridden, need.name)) {
        add(need.name, need.specifier);
      }
    }
    for (const auto* limit : version_limits_of(file.name, file.version, target, m_judge.rules())) {
      if (index_of(limit->accepts.name)) {
        add(limit->accepts.name, limit->accepts.specifier);
      }
    }
    // A lender was chosen within the limits of all that comes with it.
    for (const auto& lender : candidate.lenders) {
      if (index_of(lender.file().name)) {
        add(lender.file().name, compared_with("<=", lender.file().version));
      }
    }
    return needs;
  }

  /// So that a package keeps its newest version, and what it requires gives way.
  void put_users_first() {
    std::vector<std::vector<size_t>> users(m_fixed.size());
    for (size_t index = 0; index < m_fixed.size(); ++index) {
      for (const auto& need : needs_of(alone(index), index)) {
        if (const auto used = index_of(need.package)) {
          users[*used].push_back(index);
        }
      }
    }
    Culprits seen;
    const std::function<void(size_t)> visit = [&](size_t index) {
      if (seen.insert(index).second) {
        std::ranges::for_each(users[index], visit);
        m_order.push_back(index);
      }
    };
    for (size_t index = 0; index < m_fixed.size(); ++index) {
      visit(index);
    }
  }

  /// All that is asked of the package so far.
  RequirementsClash demands_on(const std::string& package, Culprits& owners) const {
    RequirementsClash all{package};
    for (const auto& need : m_needs) {
      if (need.package == package) {
        all.demands.push_back(need.demand);
        if (need.owner) {
          owners.insert(*need.owner);
        }
      }
    }
    return all;
  }

  std::optional<Problem> objection_to(const Candidate& candidate, size_t index,
                                      Culprits& culprits) {
    for (const auto& need : needs_of(candidate, index)) {
      Culprits owners;
      auto all = demands_on(need.package, owners);
      all.demands.push_back(need.demand);
      const auto other = index_of(need.package);
      if (other && m_fixed[*other]) {
        const auto& version = m_fixed[*other]->chosen.value().candidate.file().version;
        if (need.demand.allowed.allows(version)) {
          continue;
        }
        owners = {*other};
      } else if (all.sum().can_be_met()) {
        continue;
      }
      culprits.merge(owners);
      Problem problem(all, Certainty::certain);
      m_clash = m_clash.value_or(problem);
      return problem;
    }
    return std::nullopt;
  }

  /// The best that `allowed` and the fixed ones leave.
  Resolution next_for(size_t index, const Specifier& allowed, Culprits& culprits) {
    const auto objection = [&](const Candidate& candidate) {
      return objection_to(candidate, index, culprits);
    };
    if (allowed.allows(alone(index).file().version) && !objection(alone(index))) {
      return m_request.alone[index];
    }
    auto requirement = m_request.wanted[index];
    requirement.specifier.add(allowed);
    if (!requirement.url.empty() || !requirement.specifier.can_be_met()) {
      return {};
    }
    auto result = resolve_one(m_resolver, requirement, m_judge,
                              {.shortlist = {.any_major = true}, .objection = objection});
    result.requirement = m_request.alone[index].requirement;
    return result;
  }

  /// Nothing where all are fixed. Else the choices of which one must change.
  std::optional<Culprits> extend(size_t depth) {
    if (depth == m_order.size()) {
      return std::nullopt;
    }
    const size_t index = m_order[depth];
    Culprits culprits;
    const auto demands = demands_on(alone(index).file().name, culprits);
    auto allowed = demands.sum();
    while (++m_steps < k_most_steps + m_order.size()) {
      auto result = next_for(index, allowed, culprits);
      if (!result.chosen) {
        m_clash = m_clash.value_or(Problem(demands, Certainty::certain));
        break;
      }
      const auto& candidate = result.chosen->candidate;
      allowed.add(compared_with("!=", candidate.file().version));
      // Its lenders are known only now.
      if (objection_to(candidate, index, culprits)) {
        continue;
      }
      const size_t before = m_needs.size();
      append(m_needs, needs_of(candidate, index));
      m_fixed[index] = std::move(result);
      auto later = extend(depth + 1);
      if (!later) {
        return std::nullopt;
      }
      m_fixed[index].reset();
      m_needs.resize(before);
      if (later->erase(index) == 0) {
        return later;
      }
      culprits.merge(*later);
    }
    return culprits;
  }

  Resolver& m_resolver;
  const JointRequest& m_request;
  const Judge& m_judge;
  std::vector<size_t> m_order;
  std::vector<std::optional<Resolution>> m_fixed;
  std::vector<Need> m_needs;
  std::optional<Problem> m_clash;  ///< The first, which is between the newest versions.
  size_t m_steps = 0;
};

}  // namespace

Resolution resolve_one(Resolver& resolver, const Requirement& requirement, const Judge& judge,
                       const Resolver::Options& options) {
  try {
    return resolver.resolve(requirement, judge, options);
  } catch (const Error& error) {
    return {requirement.name.empty() ? shown_url(requirement.url) : requirement.str(),
            weigh_all({problem_for(error)}, Purpose::choose)};
  }
}

bool is_for_another_torch(const Resolution& result) {
  return std::ranges::any_of(result.findings, [](const Finding& finding) {
    return finding.problem.code() == Code::torch_untested &&
           finding.weight.severity != Severity::note;
  });
}

JointChoice choose_together(Resolver& resolver, JointRequest request, const Judge& judge) {
  for (size_t index = request.alone.size(); index < request.wanted.size(); ++index) {
    const auto& wanted = request.wanted[index];
    Resolution result;
    if (const auto old = request.preferred.find(wanted.name);
        old != request.preferred.end() && wanted.url.empty() &&
        wanted.specifier.allows(old->second)) {
      auto same = wanted;
      same.specifier.add(compared_with("==", old->second));
      result = resolve_one(resolver, same, judge);
      result.requirement = wanted.str();
    }
    if (!result.chosen || is_for_another_torch(result)) {
      auto options = request.options;
      // An older major version of those is another interface.
      options.shortlist.any_major = !judge.rules().package(wanted.name).needs_cuda;
      auto other = resolve_one(resolver, wanted, judge, options);
      if (!result.chosen || (other.chosen && !is_for_another_torch(other))) {
        result = std::move(other);
      }
    }
    if (!request.alone.emplace_back(std::move(result)).chosen) {
      return {std::move(request.alone), index};
    }
  }
  return Search(resolver, request, judge).run();
}

}  // namespace whlfit
