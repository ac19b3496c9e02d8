#include "whlfit/model/causes/importing.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/render/causes/wording.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/shell_commands.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

namespace whlfit {
namespace {

struct ImportingWording : Wording {
  Words named_by_variable(const NoVariant& cause, const std::string& toolkit) const {
    const auto setting = cause.variable + "=" + cause.value;
    const bool is_fault = certainty() != Certainty::remark;
    Words words{cause.taken
                    ? fmt::format("{} has it take its library for {} {}{}", setting, toolkit,
                                  cause.taken->str(), is_fault ? ", which will not work here" : "")
                    : fmt::format("{} names none of its libraries for {}", setting, toolkit)};
    if (!cause.taken) {
      words.evidence = {"they are for " + listed(texts_of(cause.versions), "and", 12)};
    }
    if (is_fault) {
      // A Dockerfile can only make it empty, which bitsandbytes refuses too.
      words.fixes = {{"Do not set that variable, so that it chooses by itself.",
                      target.image ? "" : "unset " + shell_quote(cause.variable)}};
    }
    return words;
  }

  Words operator()(const NoVariant& cause) const {
    const std::string toolkit = cause.of_rocm ? "ROCm" : "CUDA";
    if (!cause.variable.empty()) {
      return named_by_variable(cause, toolkit);
    }
    if (cause.taken) {
      return {fmt::format("it has no library for {} {}, and takes the one for {}", toolkit,
                          cause.wanted.str(), cause.taken->str())};
    }
    return {fmt::format("it has libraries for {} {}, and none for your {}",
                        cause.of_torch ? "torch" : toolkit,
                        listed(texts_of(cause.versions), "and", 12),
                        (cause.of_torch ? "" : "torch's " + toolkit + " ") + cause.wanted.str())};
  }

  Words operator()(const ModuleMissing& cause) const {
    using Reason = ModuleMissing::Reason;
    switch (cause.reason) {
      case Reason::not_a_library:
        return {cause.name + " is not a library",
                {"an empty file, or a Git LFS pointer, is often packed in a module's place"}};
      case Reason::other_system:
        return {cause.name + " is named for another system, so this Python will not find it"};
      case Reason::no_entry_point:
        return {fmt::format("{} has no function PyInit_{}, so Python cannot import it", cause.name,
                            library_stem(cause.name))};
      case Reason::no_file:
        break;
    }
    return {fmt::format("it was built without its compiled module {}", cause.name)};
  }

  Words operator()(const ModuleOverwritten& cause) const {
    return {fmt::format("{} has overwritten its module, so its GPU code may go unused", cause.by),
            {"both install " + cause.path}};
  }

  Words operator()(const AwaitsDependency& cause) const {
    Words words{fmt::format("it may link to libraries from {}, which could not be compared with it",
                            listed(cause.packages, "and", 3))};
    if (finding.weight.severity != Severity::note) {
      words.fixes.push_back({"Install that first, or check the wheels together."});
    }
    return words;
  }

  Words operator()(const DependencyMissing& cause) const {
    if (cause.module.empty() && cause.library.empty()) {
      return {fmt::format("a part of it, {}, is not installed", cause.requirement)};
    }
    return {
        fmt::format("it {}, and {} is not installed",
                    cause.module.empty() ? "links to " + cause.library : "imports " + cause.module,
                    cause.requirement)};
  }

  Words operator()(const SourcesGone& cause) const {
    return advised(fmt::format("it is an editable install, and {} is not there", cause.folder),
                   "Put that folder back, or install it again from where its sources are now.");
  }

  Words operator()(const PinBroken& cause) const {
    Words words{fmt::format("{}{} requires {}{}; {} {}", cause.user,
                            cause.user_version ? " " + cause.user_version->str() : "",
                            cause.package, cause.allowed.str(),
                            cause.is_of_wheel ? "this is" : "you have", cause.have.str())};
    if (cause.user_version && !cause.is_of_wheel && certainty() == Certainty::certain) {
      words.fixes.push_back({fmt::format(
          "Let {0} change with it. That takes a wheel of that version or --allow-build {0}, and no "
          "pin of yours against it.",
          cause.package)});
    } else if (cause.user != k_torch && finding.weight.severity != Severity::note) {
      words.fixes.push_back(
          {fmt::format("Change {} to a version that accepts yours.", cause.user)});
    }
    return words;
  }

  Words operator()(const RefusesVersion& cause) const {
    const auto& pin = cause.pin;
    return {fmt::format("it works only with {}{}; you have {}", pin.package, pin.allowed.str(),
                        pin.have.str()),
            {cause.reason}};
  }

  Words operator()(const UsesDroppedName& cause) const {
    return {fmt::format("its import uses {}, which {} {} no longer has",
                        listed(cause.names, "and", 3), cause.pin.package, cause.pin.have.str())};
  }

  Words operator()(const ImportsUndeclared& cause) const {
    Words words{fmt::format("it imports {}, which is not installed", cause.module)};
    // A package of the module's name may be a stranger's.
    if (cause.requirement.empty()) {
      words.fixes.push_back(
          {"Install the package that has this module, if its documents name one."});
    }
    return words;
  }

  Words operator()(const CompilesWithoutNvcc& /*cause*/) const {
    if (certainty() == Certainty::remark) {
      return {"it compiles its kernels at first use, for which that machine needs nvcc"};
    }
    return advised("it compiles its kernels at first use, and there is no nvcc here",
                   "Install the CUDA toolkit of your torch's CUDA, or use a -devel image. If it is "
                   "installed, name its folder in CUDA_HOME.");
  }

  Words operator()(const ImportRaised& cause) const {
    return {fmt::format("importing {} {}", listed(cause.modules, "and", 2),
                        cause.ending.empty() ? "failed" : cause.ending)};
  }

  Words operator()(const IgnoresAbsentPackage& cause) const {
    return {fmt::format("{} is to be ignored, and is not installed{}", cause.name,
                        cause.meant.empty() ? "" : "; did you mean " + cause.meant + "?")};
  }
};

}  // namespace

std::optional<Words> importing_words(const Wording& wording) {
  return words_among(ImportingCauses(), ImportingWording{wording});
}

}  // namespace whlfit
