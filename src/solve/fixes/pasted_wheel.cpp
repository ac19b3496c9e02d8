#include "whlfit/solve/fixes/pasted_wheel.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/packages.hpp"
#include "whlfit/rules/torch_builds.hpp"
#include "whlfit/solve/fixes/replacement_wheel.hpp"
#include "whlfit/solve/fixes/trial.hpp"
#include "whlfit/solve/resolver.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace whlfit {

namespace {

/// Gives a paste's target libraries from the rules, so that wheels can be opened against it.
Environment described(Environment target, const Problem& problem, const Knowledge& rules) {
  if (target.libraries) {
    return target;
  }
  if (target.is_windows()) {
    describe_libraries(target, {}, rules);
    return target;
  }
  // Two errors prove something of the machine's glibc.
  if (const auto* cause = problem.as<GlibcTooOld>();
      !target.libc && cause != nullptr && cause->release) {
    const auto below = Version::of({2, std::max<uint64_t>((*cause->release)[1], 1) - 1});
    target.libc = {{rules.system.typical(below).glibc}, Origin::none};
  } else if (!target.libc && problem.is<ExecStackRefused>()) {
    target.libc = {{rules.system.exec_stack_refused_from}, Origin::none};
  }
  // An unknown glibc stays unknown, and its libraries are the newest's, so that nothing is held
  // against a wheel.
  const auto stated = target.libc;
  if (!stated) {
    target.libc = {{rules.system.distributions.back().glibc}, Origin::none};
  }
  describe_libraries(target, {.glibc = true, .python = true}, rules);
  target.libc = stated;
  return target;
}

class WheelSearch {
 public:
  WheelSearch(const PastedPackage& package, const Problem& problem, const Environment& target,
              Resolver& resolver, const Knowledge& rules)
      : m_package(package),
        m_known(rules.package(package.name)),
        m_problem(problem),
        m_target(target),
        m_resolver(resolver),
        m_rules(rules) {}

  /// From the rules alone, for Windows, macOS and AMD's GPUs.
  Actions elsewhere() const {
    const auto* advice = m_known.advice_for(m_target);
    auto fixes = m_known.follows_torch || advice == nullptr ? release_for_torch() : Actions();
    if (advice != nullptr) {
      fixes.emplace_back(fix_from(*advice, m_target, m_rules));
    }
    if (fixes.empty() && m_package.builds_on_torch &&
        (m_package.is_installed || m_rules.has_wheels(m_package.name))) {
      fixes.emplace_back(AskUser{AskUser::To::find_own_build, m_package.name});
    }
    append(fixes, any_wheel());
    if (!m_known.alternative.empty()) {
      fixes.emplace_back(AskUser{AskUser::To::go_without, m_package.name});
    }
    return fixes;
  }

  /// Nothing where the listings give no answer.
  std::optional<Replacement> among_listed(const std::vector<Torch>& other_torches) {
    if (!m_target.python || (!m_target.torch && m_package.builds_on_torch) || m_known.source_only ||
        (m_problem.code() == Code::gpu_arch && !m_target.gpus)) {
      return std::nullopt;
    }
    // A version serves on any system, and a wheel's address on one.
    if (m_target.pasted && !m_target.pasted->shows_system && !release_for_torch().empty()) {
      return std::nullopt;
    }
    const Judge judge(described(m_target, m_problem, m_rules), m_rules);
    exclude_failed_wheel(judge.target());
    Replacements replacements(m_resolver, judge);
    auto resolution = replacements.choose(wanted());
    if (!resolution.chosen) {
      return without_a_wheel(std::move(resolution), replacements);
    }
    if (!is_right_project(*resolution.chosen)) {
      return std::nullopt;
    }
    Actions fixes{install(*resolution.chosen, replacements)};
    for (const auto& torch : other_torches) {
      append(fixes, for_other_torch(torch));
    }
    if (fixes.size() > 1) {
      std::get<InstallWheels>(fixes[0]).if_torch = m_target.torch_build();
    } else if (!resolution.chosen->candidate.publication.is_official()) {
      if (const auto official = replacements.choose(wanted(), true).chosen) {
        fixes.emplace_back(install(*official, replacements));
      }
    }
    return Replacement{fixes};
  }

  /// From the rules alone.
  Actions unlisted() const {
    auto fixes = m_package.is_installed && is_over_torch() ? own_torch() : Actions();
    // torchvision follows torch, while torch is what follows a package such as vllm.
    const auto release =
        is_over_torch() || !m_package.is_installed ? release_for_torch() : Actions();
    fixes.insert(m_known.follows_torch ? fixes.begin() : fixes.end(), release.begin(),
                 release.end());
    // Wheels are built for releases, and not for a container's own torch.
    const bool has_own_torch =
        m_package.builds_on_torch && m_target.torch && m_target.torch->version.pre;
    if (const auto* advice = m_known.advice_for(m_target); advice != nullptr && is_over_torch()) {
      fixes.emplace_back(fix_from(*advice, m_target, m_rules));
    } else if (m_rules.has_wheels(m_package.name) && !m_known.source_only && !has_own_torch &&
               any_wheel().empty()) {
      const bool doctor_sees_it = m_package.is_installed && !m_problem.is<KnownError>();
      fixes.insert(release.empty() && m_known.follows_torch ? fixes.begin() : fixes.end(),
                   FindWheel{doctor_sees_it ? FindWheel::Because::replaces_installed
                                            : FindWheel::Because::this_fails,
                             m_package.name});
    }
    append(fixes, any_wheel());
    return fixes;
  }

 private:
  bool is_over_torch() const {
    return has(std::array{Code::torch_mismatch, Code::torch_abi, Code::torch_untested,
                          Code::torch_replaced, Code::torch_not_cuda, Code::cuda_runtime,
                          Code::module_missing},
               m_problem.code());
  }

  /// The judge would pass the installed wheel again where it cannot see the fault.
  std::vector<Requirement> wanted() const {
    const bool is_unseen = m_package.is_installed && m_package.version &&
                           (m_problem.is<SymbolsMissing>() || m_problem.is<OlderLibraryLoaded>() ||
                            m_problem.code() == Code::libstdcxx_too_old);
    if (is_unseen) {
      return {Requirement::parse(m_package.name + "!=" + m_package.version->str())};
    }
    return own_version_first(m_package.name, m_package.version);
  }

  void exclude_failed_wheel(const Environment& target) {
    if (m_package.failed_wheel.empty()) {
      return;
    }
    for (const auto& file : m_resolver.supply().list(m_package.name, target, Scope::all).files) {
      if (tidy_file_name(file.url) == m_package.failed_wheel) {
        m_resolver.exclude(file.url, m_problem);
      }
    }
  }

  /// What failed is compiled, so a pure Python package of an unknown name is a stranger's.
  bool is_right_project(const Choice& choice) const {
    const bool may_be_another =
        m_package.is_guess || m_package.is_from_folder || m_package.builds_on_torch;
    return !may_be_another || !m_known.name.empty() || m_rules.has_wheels(m_package.name) ||
           (choice.candidate.file().platform != "any" &&
            (!m_package.builds_on_torch || choice.details.builds_on_torch ||
             choice.candidate.facts.names_its_torch()));
  }

  InstallWheels install(const Choice& choice, const Replacements& replacements) const {
    auto action = replacements.install({&choice, 1});
    action.is_first_install = !m_package.is_installed;
    action.replaces_checkout = m_package.is_from_folder;
    const auto& version = action.wheels[0].version;
    // Another version may need other packages.
    if (m_target.pasted && version != m_package.version &&
        (!m_package.builds_on_torch || (!m_known.torch_for.empty() && !m_known.follows_torch))) {
      action.dependencies = {m_package.name + "==" + version.str()};
    }
    return action;
  }

  Actions for_other_torch(const Torch& torch) {
    auto target = m_target;
    target.torch = {torch, Origin::paste};
    const Judge judge(described(target, m_problem, m_rules), m_rules);
    Replacements replacements(m_resolver, judge);
    const auto choice = replacements.choose(wanted()).chosen;
    if (!choice) {
      return {};
    }
    auto action = install(*choice, replacements);
    action.if_torch = torch;
    return {action};
  }

  std::optional<Replacement> without_a_wheel(Resolution resolution,
                                             Replacements& replacements) const {
    const bool none_fits = std::ranges::any_of(resolution.findings, [](const Finding& finding) {
      return finding.problem.is<NoWheel>() && finding.problem.as<NoWheel>()->listed > 0;
    });
    if (!none_fits || m_package.is_guess || !release_for_torch().empty()) {
      return std::nullopt;
    }
    auto replacement = replacements.instead(std::move(resolution), {m_package.name});
    // The caller plans a build, and puts it before a change of torch, which may break what is
    // unseen.
    std::erase_if(replacement.fixes, [](const Action& action) {
      return std::holds_alternative<BuildFromSource>(action);
    });
    replacement.no_wheel_fits = true;
    return replacement;
  }

  Actions release_for_torch() const {
    const auto release =
        m_target.torch ? m_known.release_for(m_target.torch->version) : std::nullopt;
    const bool is_installed = release && m_package.is_installed && m_package.version &&
                              release->allows(*m_package.version);
    // torch's own packages have other builds of one version.
    if (!release || (is_installed && !m_known.follows_torch)) {
      return {};
    }
    return those_that_hold({ChangePackages{.aim = ChangePackages::Aim::for_this_torch,
                                           .requirements = {m_package.name + release->str()},
                                           .is_first_install = !m_package.is_installed}},
                           m_target, m_rules);
  }

  /// The torch that its version requires.
  Actions own_torch() const {
    const auto row = m_package.version ? m_known.torch_for.find(m_package.version->without_local())
                                       : m_known.torch_for.end();
    const auto pinned = row == m_known.torch_for.end() ? std::nullopt : row->second.pinned();
    if (!pinned || m_known.follows_torch ||
        (m_target.torch && m_target.torch->version.minor() == pinned->minor() &&
         m_problem.code() == Code::torch_mismatch)) {
      return {};
    }
    return those_that_hold({ChangeTorch{ChangeTorch::Aim::built_for,
                                        describe_torch(*pinned, m_target.platform(), m_rules),
                                        m_package.name, row->first}},
                           m_target, m_rules);
  }

  /// For an ordinary package, which is absent, or is built only because it is too old for that
  /// Python.
  Actions any_wheel() const {
    const bool is_ordinary = !m_package.builds_on_torch && !m_package.is_guess &&
                             !m_package.is_from_folder && !m_known.build.has_known_sources();
    const auto code = m_problem.code();
    if (is_ordinary && code == Code::package_missing && m_package.name != k_triton) {
      return {AskUser{AskUser::To::install_by_name, m_package.name}};
    }
    return is_ordinary && !m_package.is_installed && code >= Code::build_memory &&
                   code <= Code::build_failed
               ? Actions{AskUser{AskUser::To::take_any_wheel, m_package.name}}
               : Actions();
  }

  const PastedPackage& m_package;
  const PackageRules& m_known;
  const Problem& m_problem;
  const Environment& m_target;
  Resolver& m_resolver;
  const Knowledge& m_rules;
};

}  // namespace

Replacement replace_pasted(const PastedPackage& package, const Problem& problem,
                           const Environment& target, const std::vector<Torch>& other_torches,
                           Resolver& resolver, const Knowledge& rules) {
  WheelSearch search(package, problem, target, resolver, rules);
  if (!target.is_linux() || target.has_amd_gpu()) {
    // A bare version of torch does not tell which build it is there.
    const bool knows_build =
        target.torch && (target.torch->cuda || target.torch->rocm()) && package.builds_on_torch;
    auto listed = knows_build && target.system != System::macos ? search.among_listed(other_torches)
                                                                : std::nullopt;
    return listed && !listed->no_wheel_fits ? std::move(*listed) : Replacement{search.elsewhere()};
  }
  auto listed = search.among_listed(other_torches);
  return listed ? std::move(*listed) : Replacement{search.unlisted()};
}

}  // namespace whlfit
