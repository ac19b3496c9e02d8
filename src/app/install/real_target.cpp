#include "whlfit/app/install/real_target.hpp"

#include "whlfit/app/install/destination.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/gather/target/overrides.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <string>

namespace whlfit {
namespace {

/// Enough of a torch to tell it from any other build.
std::string build_of(const Environment& target) {
  if (!target.torch) {
    return "none";
  }
  const auto& torch = *target.torch;
  return fmt::format("{}+{} ({} C++ ABI)", torch.version.without_local().str(), torch.channel(),
                     torch.abi == StringAbi::old ? "old" : "new");
}

/// Options may repeat what is true of the real target, but not contradict it.
void require_no_contradiction(const Environment& real, const TargetOptions& given,
                              const Knowledge& rules) {
  auto claimed = given.profile.empty() ? real : gather_target(given, rules);
  apply_options(claimed, given, rules);
  const auto require_same = [](const char* fact, const std::string& said, const std::string& is) {
    if (said != is) {
      fail_usage(fmt::format("the options say {} {}, but the environment to change has {}", fact,
                             said, is),
                 "Use `whlfit download` to fetch wheels for another machine.");
    }
  };
  require_same("Python", claimed.python ? claimed.python->abi : "none", real.python->abi);
  require_same("torch", build_of(claimed), build_of(real));
  require_same("glibc", claimed.libc ? claimed.libc->version.str() : "none",
               real.libc->version.str());
  require_same("processor", *claimed.arch, *real.arch);
}

}  // namespace

Environment gather_real_target(const TargetOptions& given, const Knowledge& rules) {
  return gather_target({.python = given.python,
                        .gpus = given.gpus,
                        .driver = given.driver,
                        .named_indexes = given.named_indexes},
                       rules);
}

Environment target_to_change(const TargetOptions& given, const Knowledge& rules) {
  if (given.python_is_blank) {
    fail_usage("--python is empty", "Name the environment to change, or leave the option out.");
  }
  auto target = gather_real_target(given, rules);
  if (target.is_windows() || lower(given.platform) == name_of(System::windows)) {
    fail_usage(
        "whlfit only reads a Windows environment, and cannot change it",
        "`whlfit doctor` prints the commands for PowerShell, and `whlfit resolve` finds a wheel.");
  }
  require_python(target);
  require_no_contradiction(target, given, rules);
  return target;
}

}  // namespace whlfit
