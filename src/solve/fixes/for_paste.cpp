#include "whlfit/solve/fixes/for_paste.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/causes/loading.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/described_libraries.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/direct.hpp"
#include "whlfit/solve/fixes/replacement_wheel.hpp"
#include "whlfit/solve/resolver.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

namespace whlfit {

namespace {

/// The error proves that the machine's glibc is older than the one that was needed.
std::optional<Version> glibc_below_need(const Findings& findings, const Knowledge& rules) {
  for (const auto& finding : findings) {
    if (const auto* cause = finding.problem.as<GlibcTooOld>(); cause != nullptr && cause->release) {
      return rules.system.typical(Version::of({2, std::max<uint64_t>((*cause->release)[1], 1) - 1}))
          .glibc;
    }
  }
  return std::nullopt;
}

/// Gives a paste's target libraries from the rules, so that wheels can be opened against it.
void describe_machine(Environment& target, const Findings& findings, const Knowledge& rules) {
  if (const auto below = target.libc ? std::nullopt : glibc_below_need(findings, rules)) {
    target.libc = {{*below}, Origin::none};
  }
  // An unknown glibc stays unknown, and its libraries are the newest's, so that nothing is held
  // against a wheel.
  const auto stated = target.libc;
  if (!stated) {
    target.libc = {{rules.system.distributions.back().glibc}, Origin::none};
  }
  describe_libraries(target, {.glibc = true, .python = true}, rules);
  target.libc = stated;
}

/// Without a package to name, these have better fixes of their own than "find the package".
bool has_own_fix(Code code) {
  return has(
      std::array{Code::numpy_abi, Code::driver_too_old, Code::symbol_missing,
                 Code::libstdcxx_too_old, Code::exec_stack, Code::torch_not_cuda, Code::gpu_arch},
      code);
}

/// Nothing where a wheel can be looked for.
std::optional<AskUser::To> step_before_resolving(const Findings& findings,
                                                 const PastedPackage& package,
                                                 const Environment& target) {
  const auto is_lasting_gpu_problem = [](const Problem& problem) {
    return problem.code() == Code::gpu_arch && outlasts_any_wheel(problem);
  };
  if (std::ranges::any_of(findings, is_lasting_gpu_problem, &Finding::problem)) {
    return AskUser::To::see_gpu_problem;
  }
  if (!target.torch) {
    return AskUser::To::tell_torch;
  }
  if (!target.python) {
    return AskUser::To::tell_python;
  }
  return package.name.empty() ? std::optional(AskUser::To::run_doctor_for_package) : std::nullopt;
}

}  // namespace

void add_fixes_for_paste(Findings& findings, const PastedPackage& package, Environment target,
                         Resolver& resolver, const Knowledge& rules) {
  if (findings.empty()) {
    return;
  }
  const bool part_of_torch = package.name == k_torch || rules.cuda.is_package(package.name + "-");
  if (!package.on_linux || part_of_torch) {
    findings[0].fixes.emplace_back(AskUser{package.on_linux ? AskUser::To::run_doctor_for_torch
                                                            : AskUser::To::use_windows_wheel});
    return;
  }
  const auto cured = std::ranges::find_if(findings, [&](const Finding& finding) {
    return is_cured_by_another_wheel(finding) ||
           (package.wants_wheel && finding.weight.severity == Severity::error &&
            !outlasts_any_wheel(finding.problem));
  });
  if (cured == findings.end() || (package.name.empty() && has_own_fix(cured->problem.code()))) {
    return;
  }
  if (const auto step = step_before_resolving(findings, package, target)) {
    offer({{AskUser{*step, package.name}}}, *cured);
    return;
  }
  if (!target.libraries) {
    describe_machine(target, findings, rules);
  }
  const Judge judge(std::move(target), rules);
  offer(Replacements(resolver, judge, Replacements::Keep::publisher)
            .find(package.name, package.version),
        *cured);
}

}  // namespace whlfit
