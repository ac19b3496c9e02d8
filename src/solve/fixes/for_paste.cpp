#include "whlfit/solve/fixes/for_paste.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/other_wheel.hpp"
#include "whlfit/solve/fixes/pasted_libraries.hpp"
#include "whlfit/solve/fixes/pasted_wheel.hpp"
#include "whlfit/solve/fixes/replacement_wheel.hpp"
#include "whlfit/solve/fixes/source_build.hpp"
#include "whlfit/solve/fixes/torch_change.hpp"
#include "whlfit/solve/fixes/trial.hpp"
#include "whlfit/solve/resolver.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

using Start = BuildFromSource::Start;

template <typename T>
bool is_a(const Action& action) {
  return std::holds_alternative<T>(action);
}

bool names_better_copy(const Action& action) {
  const auto* set = std::get_if<SetVariable>(&action);
  return set != nullptr && set->aim == SetVariable::Aim::preload_condas_copy &&
         !set->entries.empty();
}

bool shows_build_on_torch(const Finding& finding) {
  return finding.problem.subject() == Subject::own &&
         has(std::array{Code::torch_mismatch, Code::torch_abi, Code::torch_not_cuda,
                        Code::torch_untested, Code::module_missing},
             finding.problem.code());
}

class Adviser {
 public:
  Adviser(const PastedPackage& package, const Environment& target,
          const std::vector<Torch>& other_torches, Resolver& resolver, const Knowledge& rules)
      : m_package(package),
        m_target(target),
        m_other_torches(other_torches),
        m_resolver(resolver),
        m_rules(rules) {}

  /// Says which package to build, and from where, if that is known.
  void complete_builds(Finding& finding) const {
    const auto& known = m_rules.package(m_package.name);
    if (m_target.has_amd_gpu() && known.needs_cuda) {
      std::erase_if(finding.fixes, is_a<BuildFromSource>);
    }

    for (auto& action : finding.fixes) {
      auto* build = std::get_if<BuildFromSource>(&action);
      if (build == nullptr || build->start == Start::by_own_program) {
        continue;
      }
      // Nearly all that needs nvcc is a torch extension.
      build->against_torch = m_package.builds_on_torch ||
                             finding.problem.code() == Code::build_isolation ||
                             (build->tools.fetches_toolkit && !known.build.without_torch);
      *build = planned(*build);
    }
  }

  /// Returns whether it has dealt with the package, which need be done only once.
  bool add_other_builds(Finding& finding) const {
    auto& fixes = finding.fixes;
    const auto& problem = finding.problem;
    const auto* known = problem.as<KnownError>();
    const auto place = std::ranges::find_if(fixes, is_a<FindWheel>) - fixes.begin();
    const bool has_place = known != nullptr && std::cmp_less(place, fixes.size());
    bool wants_wheel = has_place || is_cured_by_another_wheel(finding) ||
                       (known != nullptr && known->offers_wheel);
    if (auto libraries = fixes_for_nvidia_library(problem, m_package, m_target, m_rules)) {
      fixes = std::move(libraries->fixes);
      wants_wheel = libraries->wants_wheel;
    }
    if (problem.is<NeedsCudaTorch>()) {
      fixes = fixes.empty() ? change_to_cuda_torch_here() : fixes;
      fixes = version_needs_other_torch() ? Actions() : fixes;
      wants_wheel = version_needs_other_torch() || m_target.has_amd_gpu() || !m_target.is_linux() ||
                    (m_package.is_installed && !m_rules.package(m_package.name).needs_cuda);
    }
    // No wheel keeps a package from compiling at first use, or makes conda's libstdc++ newer.
    const bool compiles_anyway =
        known != nullptr && known->compiles_at_first_use && problem.code() >= Code::build_memory;
    if (!wants_wheel || compiles_anyway || std::ranges::any_of(fixes, is_a<UpdateCondaLibstdcxx>)) {
      return false;
    }
    auto replacement = replacement_for(problem, fixes);
    if (has_place) {
      fixes.insert(fixes.erase(fixes.begin() + place), replacement.fixes.begin(),
                   replacement.fixes.end());
    } else if (std::ranges::any_of(fixes, names_better_copy) ||
               (replacement.no_wheel_fits && std::ranges::any_of(fixes, is_a<BuildFromSource>))) {
      append(fixes, replacement.fixes);
    } else {
      put_first(replacement.fixes, finding);
    }
    finding.no_wheel_fits =
        replacement.no_wheel_fits && !has_place && !fixes.empty() && !is_a<QuotedFix>(fixes[0]);
    return true;
  }

  /// For an absent package of which no wheel is known.
  Actions first_install() const {
    auto build = planned({.against_torch = m_package.builds_on_torch});
    return build.start == Start::by_this_command && !build.requirement.name.empty()
               ? Actions{std::move(build)}
               : Actions{AskUser{AskUser::To::install_as_documented, m_package.name}};
  }

 private:
  bool version_needs_other_torch() const {
    const auto& table = m_rules.package(m_package.name).torch_for;
    const auto row =
        m_package.version ? table.find(m_package.version->without_local()) : table.end();
    return m_package.is_installed && m_target.torch && row != table.end() &&
           !row->second.allows(m_target.torch->version.without_local());
  }

  Actions change_to_cuda_torch_here() const {
    return those_that_hold(change_to_cuda_torch(m_target, m_rules), m_target, m_rules);
  }

  BuildFromSource planned(BuildFromSource build) const {
    const auto& name = m_package.name;
    const auto& known = m_rules.package(name);
    if (m_package.is_installed) {
      build.start = Start::in_own_folder;
      build.is_again = true;
    }
    // One that compiles at first use needs the toolkit afterwards too.
    const bool keeps_toolkit = known.needs_nvcc && build.tools.fetches_toolkit;
    if (!name.empty() && !m_package.is_guess && !m_package.is_from_folder && !keeps_toolkit) {
      const auto listing =
          m_target.python ? m_resolver.supply().list(name, m_target, Scope::all) : ProjectListing();
      for (const auto& requirement : own_version_first(name, m_package.version)) {
        build.requirement = requirement;
        if (auto plan = plan_source_build(build, listing, m_resolver.supply(), m_target, m_rules);
            plan.build) {
          return std::move(*plan.build);
        }
      }
      build.requirement = {};
    }
    if (build.against_torch && m_package.builds_on_torch && !m_target.has_amd_gpu()) {
      append(build.helpers, known.build.helpers);
      append(build.variables, m_package.is_installed && known.build.variables.empty()
                                  ? m_rules.cuda.build.variables
                                  : known.build.variables);
    }
    return build;
  }

  /// What was compiled against another torch, or for another system, can be compiled again.
  Actions rebuild(const Problem& problem) const {
    const bool would_help = m_package.builds_on_torch || problem.code() == Code::glibc_too_old;
    if (!m_package.is_installed || !would_help || !m_target.is_linux() || m_target.has_amd_gpu() ||
        problem.code() == Code::torch_not_cuda) {
      return {};
    }
    auto build = planned({.against_torch = m_package.builds_on_torch});
    // One that comes as a wheel has no folder of sources there.
    const bool is_wheel = m_rules.has_wheels(m_package.name) || !m_package.builds_on_torch;
    return build.start == Start::in_own_folder && is_wheel ? Actions() : Actions{std::move(build)};
  }

  Replacement replacement_for(const Problem& problem, const Actions& own) const {
    const auto& name = m_package.name;
    const auto ask = [&](AskUser::To to) { return Replacement{{AskUser{to, name}}}; };
    const bool is_torch = name == k_torch || m_rules.cuda.is_package(name + "-");
    if (name.empty() || is_torch) {
      if (!m_target.is_linux()) {
        return !is_torch && m_package.is_installed && m_package.builds_on_torch
                   ? ask(AskUser::To::find_own_build)
                   : Replacement();
      }
      if (!m_package.is_installed || m_package.is_outside_python) {
        return name == k_torch ? ask(AskUser::To::resolve_torch) : Replacement();
      }
      return is_torch || !own.empty() ? ask(AskUser::To::run_doctor_last)
                                      : ask(AskUser::To::run_doctor_for_package);
    }
    auto replacement =
        replace_pasted(m_package, problem, m_target, m_other_torches, m_resolver, m_rules);
    auto& fixes = replacement.fixes;
    if (std::ranges::any_of(fixes, is_a<InstallWheels>) ||
        std::ranges::any_of(own, is_a<BuildFromSource>)) {
      return replacement;
    }
    const auto build = rebuild(problem);
    fixes.insert(replacement.no_wheel_fits ? fixes.begin() : fixes.end(), build.begin(),
                 build.end());
    if (m_package.is_installed && m_rules.package(name).source_only) {
      fixes.emplace_back(AskUser{AskUser::To::uninstall_if_unused, name});
    } else if (m_package.is_installed && m_target.is_linux() && !m_rules.has_wheels(name)) {
      fixes.emplace_back(AskUser{AskUser::To::run_doctor_last});
    }
    return replacement;
  }

  const PastedPackage& m_package;
  const Environment& m_target;
  const std::vector<Torch>& m_other_torches;
  Resolver& m_resolver;
  const Knowledge& m_rules;
};

}  // namespace

void add_fixes_for_paste(Findings& findings, PastedPackage package, const Environment& target,
                         const std::vector<Torch>& other_torches, Resolver& resolver,
                         const Knowledge& rules) {
  const auto& known = rules.package(package.name);
  package.builds_on_torch =
      !known.build.without_torch &&
      (package.builds_on_torch || is_known_to_build_on_torch(package.name, rules) ||
       rules.is_bound_to_torch(package.name) ||
       std::ranges::any_of(findings, shows_build_on_torch));
  const auto refuses_gpu = [&](const Problem& problem) {
    const auto* cause = problem.as<GpuRefused>();
    return cause != nullptr && cause->too_old && cause->package == package.name;
  };
  // No build of it would run, so none is worth getting.
  if (std::ranges::any_of(findings, refuses_gpu, &Finding::problem)) {
    if (!refuses_gpu(findings[0].problem)) {
      findings[0].fixes = {
          AskUser{package.is_installed ? AskUser::To::uninstall_for_gpu : AskUser::To::go_without,
                  package.name}};
    }
    return;
  }
  const Adviser adviser(package, target, other_torches, resolver, rules);
  bool is_done = false;
  for (auto& finding : findings) {
    if (finding.place != Finding::Place::direct) {
      // What waits in an installed package is seen in its files, so it has a fix of its own.
      if (!is_done && target.shows_packages() && is_cured_by_another_wheel(finding)) {
        is_done = adviser.add_other_builds(finding);
      }
      continue;
    }
    adviser.complete_builds(finding);
    is_done = is_done || adviser.add_other_builds(finding);
    if (finding.fixes.empty() && finding.problem.code() == Code::package_missing) {
      finding.fixes = adviser.first_install();
    }
  }
  // A name with a slip in it may be a stranger's package, which must not be installed.
  if (const auto meant = package.is_installed ? "" : rules.package_meant_by(package.name);
      !meant.empty() && !findings.empty()) {
    findings[0].fixes = {AskUser{AskUser::To::use_other_name, meant}};
    findings[0].no_wheel_fits = false;
  }
}

}  // namespace whlfit
