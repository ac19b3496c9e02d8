#include "whlfit/solve/fixes/known.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/fixes/source_build.hpp"
#include "whlfit/solve/fixes/torch_change.hpp"
#include "whlfit/solve/fixes/trial.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

using Step = KnownFix::Step;

Actions build_again(const KnownFix& fix, const KnownError& error, const Environment& target,
                    const Knowledge& rules) {
  BuildFromSource build{.start = error.compiles_at_first_use
                                     ? BuildFromSource::Start::by_own_program
                                     : BuildFromSource::Start::by_own_install,
                        .against_torch = !rules.package(error.package).build.without_torch,
                        .helpers = fix.install,
                        .variables = fix.variables,
                        .advice = fix.words.description};
  if (fix.step == Step::toolkit) {
    if (target.has_amd_gpu() || (target.torch && target.torch->lacks_cuda())) {
      return {};
    }
    build.tools = fetched_toolkit(target, rules);
  } else if (fix.step == Step::compiler) {
    build.tools = {.gcc = to_number(fix.argument).value_or(rules.cuda.build.usual_gcc),
                   .fetches_gcc = true};
  }
  return target.is_linux() ? Actions{build} : Actions();
}

Actions torchs_triton(const KnownFix& fix, const Environment& target, const Knowledge& rules) {
  if (target.is_linux()) {
    // torch requires its own, so naming torch brings that back.
    return {ChangePackages{.aim = ChangePackages::Aim::torchs_libraries,
                           .advice = fix.words.description}};
  }
  if (!target.is_windows() || !target.torch || !rules.windows.triton_for(target.torch->version)) {
    return {};
  }
  return {ChangePackages{.aim = ChangePackages::Aim::as_rules_say,
                         .requirements = {rules.windows.triton_requirement(target.torch->version)},
                         .options = {"--upgrade"},
                         .advice = fix.words.description}};
}

Actions actions_for(const KnownFix& fix, const KnownError& error, const Environment& target,
                    const Knowledge& rules) {
  switch (fix.step) {
    case Step::wheel:
      return {FindWheel{FindWheel::Because::this_fails, error.package}};
    case Step::build:
    case Step::toolkit:
    case Step::compiler:
      return build_again(fix, error, target, rules);
    case Step::cuda_torch:
      return change_to_cuda_torch(target, rules);
    case Step::other_torch:
      return change_to_suitable_torch(target, rules);
    case Step::rocm_torch:
      return target.has_only_amd_gpus() && !target.has_rocm_torch()
                 ? change_to_suitable_torch(target, rules)
                 : Actions();
    case Step::torchs_triton:
      return torchs_triton(fix, target, rules);
    case Step::torchs_libraries:
      return target.is_linux() ? Actions{restore_torchs_libraries(fix.argument, target, rules)}
                               : Actions();
    case Step::nvidia_wheels_first:
      return target.is_linux() ? Actions{SetVariable{SetVariable::Aim::nvidia_wheels_first}}
                               : Actions();
    case Step::go_without:
      return rules.package(error.package).alternative.empty()
                 ? Actions()
                 : Actions{AskUser{AskUser::To::go_without, error.package}};
    case Step::none:
      break;
  }
  if (fix.install.empty() && fix.remove.empty()) {
    return {fix.words};
  }
  return {ChangePackages{.aim = ChangePackages::Aim::as_rules_say,
                         .requirements = fix.install,
                         .removed = fix.remove,
                         .options = fix.options,
                         .advice = fix.words.description}};
}

}  // namespace

Actions fixes_for_known(const KnownError& error, const Environment& target,
                        const Knowledge& rules) {
  Actions fixes;
  for (const auto& fix : error.fixes) {
    const auto actions = those_that_hold(actions_for(fix, error, target, rules), target, rules);
    const bool is_torch_step = fix.step == Step::cuda_torch || fix.step == Step::other_torch ||
                               fix.step == Step::rocm_torch;
    // The words of such a step are for when no torch can be named.
    append(fixes, actions.empty() && is_torch_step && !fix.words.description.empty()
                      ? Actions{fix.words}
                      : actions);
  }
  return fixes;
}

ChangePackages restore_torchs_libraries(const std::string& library, const Environment& target,
                                        const Knowledge& rules) {
  ChangePackages change{.aim = ChangePackages::Aim::torchs_libraries};
  const auto* known = rules.cuda.library(library);
  const auto cuda = target.torch ? target.torch->cuda : std::nullopt;
  for (const auto& toolkit : known == nullptr ? std::vector<Toolkit>() : rules.cuda.toolkits) {
    // Where the file's name differs by CUDA major, the others do no harm, and may be needed.
    const uint64_t major = toolkit.cuda[0];
    if (known->sonames.empty() ||
        (cuda ? (*cuda)[0] == major : has(known->majors(library), major))) {
      add_unique(change.removed, rules.cuda.package_of(*known, major));
    }
  }
  return change;
}

}  // namespace whlfit
