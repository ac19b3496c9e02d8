// Each action of model/action.hpp as a sentence and, where there is a safe one, a command.

#include "whlfit/render/actions.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/model/action.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/reported_failure.hpp"
#include "whlfit/render/phrases.hpp"
#include "whlfit/render/shell_commands.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <variant>

namespace whlfit {
namespace {

std::string put_first_in(const std::string& variable, const std::string& entry) {
  return fmt::format("export {0}={1}${{{0}:+:${0}}}", variable, shell_quote(entry));
}

/// Of two settings of one tunable, the later counts.
std::string set_tunable(const std::string& setting) {
  return "export GLIBC_TUNABLES=${GLIBC_TUNABLES:+$GLIBC_TUNABLES:}" + setting;
}

QuotedFix take_off(const std::string& variable, const Strings& kept) {
  return {fmt::format("Take it off {}.", variable),
          kept.empty() ? "unset " + variable
                       : fmt::format("export {}={}", variable, shell_quote(join(kept, ":")))};
}

QuotedFix ask_for_fact(std::string_view fact, const std::string& package) {
  return {
      fmt::format("A prebuilt wheel that fits mends this, but the paste does not say {}. On that "
                  "machine, `whlfit install {}` finds it. Or paste again with the output of:",
                  fact, package.empty() ? "PACKAGE" : shell_quote(package)),
      R"(python -c 'import sys, torch; print("Python", sys.version.split()[0], "torch", torch.__version__)')"};
}

std::string install_sentence(const std::string& what, const Environment& target) {
  return "Install " + what + (target.torch ? ", leaving torch as it is." : ".");
}

QuotedFix fitting_builds(const Strings& packages, const Backdrop& backdrop) {
  const std::string what = packages.size() == 1 ? "a build that fits" : "builds that fit";
  return {
      backdrop.target.is_at_hand() ? install_sentence(what, backdrop.target) : "Find " + what + ".",
      find_wheel_command(packages, backdrop)};
}

QuotedFix with_word_on_login(QuotedFix fix, const Environment& target) {
  const auto has_lost_it = [&](const std::string& url) {
    return contains(fix.command, without_login(url)) && without_credentials(url) != url;
  };
  if (std::ranges::any_of(target.named_indexes.all(), has_lost_it) || has_secret(fix.command)) {
    fix.description += " Your index's login or token is left out, so put it back in.";
  }
  return fix;
}

struct ActionWording : Backdrop {
  QuotedFix operator()(const FindWheel& action) const {
    switch (action.because) {
      case FindWheel::Because::line_builds:
        return {"Find a prebuilt wheel, and put its URL in the file.",
                find_wheel_command({action.package}, *this, action.is_private)};
      case FindWheel::Because::other_version_fits:
        return {fmt::format("Take {} {}, which has a wheel that fits.", action.package,
                            action.version.str()),
                find_wheel_command({action.package + "==" + action.version.str()}, *this,
                                   action.is_private)};
      case FindWheel::Because::pin_broken:
        if (!action.along.empty()) {
          return {"Change the two together.",
                  find_wheel_command({action.along, action.package}, *this)};
        }
        return {
            "Take a version that it accepts. This stops where that would break another package.",
            find_wheel_command({action.package}, *this)};
      case FindWheel::Because::has_library:
        return {"Install the package that brings it.", find_wheel_command({action.package}, *this)};
      case FindWheel::Because::absent:
        return {install_sentence("it", target), find_wheel_command({action.package}, *this)};
      case FindWheel::Because::this_fails:
        break;
    }
    return fitting_builds({action.package}, *this);
  }

  QuotedFix operator()(const InstallWheels& action) const {
    Strings names;
    Strings requirements;
    for (const auto& wheel : action.wheels) {
      const bool by_third_party = wheel.publication.by == Publication::By::third_party;
      names.push_back(fmt::format(
          "{} {}{}", wheel.name, wheel.version.str(),
          by_third_party ? fmt::format(" (built by {}, a third party)", describe(wheel.publication))
                         : ""));
      requirements.push_back(wheel.name + " @ " + wheel.url);
    }
    QuotedFix fix{install_sentence(listed(names, "and", names.size()), target),
                  replace_command(target, requirements)};
    if (action.glibc_needed) {
      fix.description += fmt::format(" It needs glibc {} or later.", action.glibc_needed->str());
    }
    // `uv add` installs the dependencies itself.
    if (auto dependencies = action.dependencies;
        !dependencies.empty() && target.python->uv_project.empty()) {
      if (const auto torch = target.version_of(k_torch)) {
        dependencies.push_back("torch==" + torch->without_local().str());
      }
      fix.command += " && " + install_command(target, dependencies);
    }
    return fix;
  }

  QuotedFix operator()(const ChangePackages& action) const {
    using Aim = ChangePackages::Aim;
    const auto install =
        action.requirements.empty() ? "" : install_command(target, action.requirements);
    const auto replace = replace_command(target, action.requirements);
    switch (action.aim) {
      case Aim::numpy_1:
        return {"Go back to NumPy 1.", install};
      case Aim::cuda_library:
        return {
            "Install NVIDIA's wheel of it beside torch, in the same site-packages. Do not put a "
            "system CUDA on LD_LIBRARY_PATH.",
            install};
      case Aim::add_to_project:
        return {"Add it to the project.", install};
      case Aim::fresh_copy:
        return {"Install it again.", replace};
      case Aim::torchs_own_pins:
        break;
    }
    if (action.removed.empty()) {
      return {"Put torch's own back.", replace};
    }
    return {"If nothing else needs them, remove them and restore torch's own.",
            uninstall_command(target, action.removed) + " && " + replace};
  }

  QuotedFix operator()(const ChangeTorch& action) const {
    using Aim = ChangeTorch::Aim;
    constexpr const char* k_others_too = "Your other torch extensions must then change too.";
    // pip must not be run over conda's torch, or over the one that a container is built round.
    const auto* installed = target.package(k_torch);
    const bool by_others = (installed != nullptr && installed->installer == "conda") ||
                           (target.torch && !target.torch->ngc.empty());
    const auto install = by_others ? "" : torch_install_command(action.torch, *this);
    switch (action.aim) {
      case Aim::first_torch:
        return {"Install it first.", install};
      case Aim::has_wheel:
        return {
            fmt::format("Change torch to {}, for which {} {} has a wheel. {}",
                        describe(action.torch), action.package, action.version.str(), k_others_too),
            install};
      case Aim::suits_machine:
        return {fmt::format("Change torch to {}, which suits this machine. {}",
                            describe(action.torch), k_others_too),
                install};
      case Aim::cuda_build:
        break;
    }
    // To an installer the CPU build already satisfies this version.
    auto command = installer_command(installer_of(target), target, "install");
    append(command, {"--force-reinstall", "torch==" + action.torch.version.str()});
    return {"With an NVIDIA GPU, you could replace torch by its CUDA build.",
            by_others ? "" : shell_command(command)};
  }

  QuotedFix operator()(const ChangePython& action) const {
    return {fmt::format("Use Python {}, for which {} {} has a wheel.", action.python.str(),
                        action.package, action.version.str())};
  }

  QuotedFix operator()(const BuildFromSource& action) const {
    if (!action.jobs) {
      return {fmt::format(
                  "Have your installer build it from source{}. If that build imports torch, add "
                  "--no-build-isolation.",
                  action.requirement.url.empty() ? "" : ", without its dependencies"),
              plain_build_command(action.requirement, *this)};
    }
    return {fmt::format("Build it from source, with ninja, packaging, psutil and wheel installed. "
                        "It can take an hour{}.",
                        target.gpus ? "" : "; name your GPU with --gpu for a shorter build"),
            source_build_command(action, *this)};
  }

  QuotedFix operator()(const RebuildEditable& action) const {
    return {"It is an editable install, so build it again from its sources.",
            rebuild_command(target, action)};
  }

  QuotedFix operator()(const SetVariable& action) const {
    using Aim = SetVariable::Aim;
    const auto& entries = action.entries;
    switch (action.aim) {
      case Aim::drop_from_library_path:
        return take_off("LD_LIBRARY_PATH", entries);
      case Aim::drop_from_preload:
        return take_off("LD_PRELOAD", entries);
      case Aim::add_to_library_path:
        return {"Put its folder on the loader's path.",
                put_first_in("LD_LIBRARY_PATH", entries.at(0))};
      case Aim::preload_right_copy:
        return {"Have the right copy loaded first.", put_first_in("LD_PRELOAD", entries.at(0))};
      case Aim::preload_condas_copy:
        return {
            "In a conda environment, have its own newer copy loaded first.",
            entries.empty()
                ? R"(export LD_PRELOAD="$CONDA_PREFIX/lib/libstdc++.so.6"${LD_PRELOAD:+:$LD_PRELOAD})"
                : put_first_in("LD_PRELOAD", entries[0])};
      case Aim::enlarge_static_tls:
        return {"Have glibc set more aside.",
                set_tunable(fmt::format("glibc.rtld.optional_static_tls={}",
                                        k_usual_optional_tls + action.bytes))};
      case Aim::share_torchs_symbols:
        return {"Have torch share its symbols with all libraries.",
                "export TORCH_USE_RTLD_GLOBAL=1"};
      case Aim::allow_exec_stack:
        break;
    }
    return {"Let glibc allow it.", set_tunable("glibc.rtld.execstack=2")};
  }

  QuotedFix operator()(const MendOnPythonPath& action) const {
    return {
        fmt::format("This {} comes from {}, which an install here does not change. Mend it "
                    "there, or take that folder off PYTHONPATH.",
                    action.package, action.folder)};
  }

  QuotedFix operator()(const RenameFile& action) const {
    return {"Give it its proper name.",
            shell_command(is_http(action.from) ? Strings{"curl", "-L", "-o", action.to, action.from}
                                               : Strings{"mv", "--", action.from, action.to})};
  }

  QuotedFix operator()(const ClearExecStack& action) const {
    return {"Clear the flag on the installed library; it is almost never needed.",
            shell_command({"patchelf", "--clear-execstack", action.path})};
  }

  QuotedFix operator()(const UpdateCondaLibstdcxx& action) const {
    return {"That copy is conda's, so update it there.",
            shell_command({"conda", "install", "--prefix", action.prefix, "-c", "conda-forge",
                           rules.system.conda_libstdcxx})};
  }

  QuotedFix operator()(const ChangeLines& action) const {
    Strings edits;
    for (const auto& [line, to] : action.edits) {
      edits.push_back(to.empty() ? line : fmt::format("{} to {}", line, to));
    }
    return {fmt::format("{} {}. A set then exists.",
                        action.edits.at(0).to.empty() ? "Take out" : "Change", listed(edits))};
  }

  QuotedFix operator()(const AskUser& action) const {
    using To = AskUser::To;
    switch (action.to) {
      case To::allow_third_party:
        return {"Leave out --official-only, if you trust that publisher."};
      case To::go_without:
        return {rules.package(action.package).alternative};
      case To::rebuild_or_remove:
        return {
            fmt::format("Uninstall {} if you do not use it; else build it again against this "
                        "torch, with --no-build-isolation and --no-cache-dir.",
                        action.package)};
      case To::see_gpu_problem:
        return {"Another wheel would mend the import, but see the GPU problem below first."};
      case To::tell_torch:
        return ask_for_fact("which torch is installed", action.package);
      case To::tell_python:
        return ask_for_fact("which Python this is", action.package);
      case To::run_doctor_for_package:
        return {
            "The paste does not say which package this is. On that machine, this finds it and the "
            "wheel that fits:",
            "whlfit doctor"};
      case To::run_doctor_for_torch:
        return {"torch itself does not load. On that machine, this shows why:", "whlfit doctor"};
      case To::use_windows_wheel:
        break;
    }
    return {
        "Install a Windows wheel built for your torch's minor release and CUDA major. whlfit "
        "resolves for Linux and WSL only."};
  }
};

}  // namespace

QuotedFix words_for(const Action& action, const Backdrop& backdrop) {
  return with_word_on_login(std::visit(ActionWording{backdrop}, action), backdrop.target);
}

QuotedFix find_wheels_fix(const Strings& packages, const Backdrop& backdrop) {
  return with_word_on_login(fitting_builds(packages, backdrop), backdrop.target);
}

}  // namespace whlfit
