#include "whlfit/model/causes/install.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/render/causes/wording.hpp"
#include "whlfit/render/words.hpp"

#include <fmt/format.h>

#include <optional>
#include <string>
#include <utility>

namespace whlfit {
namespace {

Words recover_with_whlfit(std::string message, const Environment& target) {
  return advised(
      std::move(message), "Put the earlier files back.",
      shell_command({"whlfit", "install", "--recover", "--python", target.python->executable}));
}

struct InstallWording : Wording {
  Words operator()(const TorchNotInstalled& cause) const {
    return {fmt::format(
        "torch {} is asked for and is not the one installed, and whlfit leaves torch alone",
        cause.asked.version.str())};
  }

  Words operator()(const OverwritesTorch& cause) const {
    if (cause.package == k_torch) {
      return {"its dependencies would bring another torch"};
    }
    return {fmt::format("{} would take the place of files of {}{}", cause.package, cause.owner,
                        cause.owner == k_torch ? "" : ", which torch needs")};
  }

  Words operator()(const NeedsWhatIsHeld& cause) const {
    const auto& [holder, package, allowed] = cause.hold;
    return {
        fmt::format("it takes {}, and {} {}{}", cause.requirement,
                    holder.empty() ? "your constraints say" : "the installed " + holder + " needs",
                    package, replace_all(allowed.str(), "===", "=="))};
  }

  Words operator()(const CannotUseTorch& cause) const {
    return {fmt::format("{} needs {} to use torch; you have {}", cause.package, cause.requirement,
                        cause.have.str())};
  }

  Words operator()(const NoDependencySet& cause) const {
    Words words{"its dependencies cannot be had as wheels that suit what is installed"};
    if (!cause.without_wheel.empty()) {
      words.fixes.push_back(
          {fmt::format("Name {0} too, so that whlfit looks for a wheel of it, or let it be built "
                       "with --allow-build {0}.",
                       cause.without_wheel)});
    }
    if (!cause.holds.empty()) {
      words.evidence.push_back("held in place: " + replace_all(listed(cause.holds), "===", "=="));
    }
    return words;
  }

  Words operator()(const DependenciesUnavailable& /*cause*/) const {
    return {"the installer could not fetch the dependencies"};
  }

  Words operator()(const DependenciesNotPlanned& /*cause*/) const {
    return {"--offline rules out the download, so the plan lacks the dependencies"};
  }

  Words operator()(const DependencyNeedsBuild& cause) const {
    return advised(
        fmt::format("it requires {} from its sources, and whlfit starts no build unasked",
                    cause.package),
        fmt::format("Pass --allow-build {}.", cause.package));
  }

  Words operator()(const HashNotGiven& cause) const {
    return advised(
        fmt::format("the requirements have hashes, but no SHA-256 for {}", cause.package),
        "List it there, with its version and --hash=sha256:HASH.");
  }

  Words operator()(const DependenciesTiedToIndex& cause) const {
    const auto names = listed(cause.packages, "and", cause.packages.size());
    return advised(
        fmt::format("uv would take {} from a certain index, but a dependency may come from another",
                    names),
        fmt::format("Name {} in the command too.", names));
  }

  Words operator()(const SharesFiles& cause) const {
    return {
        fmt::format("{0} overwrites {1} of {2}, so {2} may work differently, and removing either "
                    "will damage the other",
                    cause.package, counted(cause.count, "file"), cause.owner)};
  }

  Words operator()(const ReplacesCondaPackage& cause) const {
    return {
        fmt::format("conda installed {}, and will not know that it was replaced", cause.package)};
  }

  Words operator()(const InstallerFailed& cause) const {
    return {fmt::format("{} {}", cause.installer == Installer::uv ? "uv" : "pip", cause.ending)};
  }

  Words operator()(const InstalledElsewhere& cause) const {
    if (cause.found.empty()) {
      return {fmt::format("the installer did not put {} where this Python looks", cause.package)};
    }
    return advised(fmt::format("Python would import another {} in place of the new one: {}",
                               cause.package, cause.found),
                   "Remove that copy, or take its folder out of PYTHONPATH.");
  }

  Words operator()(const ImportFailed& cause) const {
    return {fmt::format("importing {} {}", cause.module,
                        cause.ending.empty() ? "failed" : cause.ending)};
  }

  Words operator()(const PartDoesNotImport& cause) const {
    return {cause.module + " does not import, so whatever uses it will fail"};
  }

  Words operator()(const StopsImporting& cause) const {
    return advised(fmt::format("the installed {} would no longer import", cause.package),
                   fmt::format("Name {} too, so that it is upgraded, or ask for an older version.",
                               cause.package));
  }

  Words operator()(const HeldBack& cause) const {
    return {fmt::format("{} {} was passed over, since {}", cause.package, cause.version,
                        cause.importer == cause.package
                            ? "it does not import"
                            : cause.importer + " does not import with it")};
  }

  Words operator()(const OlderTriedInVain& cause) const {
    return advised(
        fmt::format("older versions were tried too, and the last import failed over {} {}",
                    cause.package, cause.version),
        fmt::format("If you know a version that works, ask for it too, as in {}.",
                    shell_quote(cause.package + "<" + cause.version)));
  }

  Words operator()(const ImportNotProved& cause) const {
    return {fmt::format("the import of {} is not proved, since it needs a GPU and its driver",
                        cause.package)};
  }

  Words operator()(const AlreadyMet& /*cause*/) const {
    return {"all of the requirements are installed already, so nothing was changed"};
  }

  Words operator()(const ReplacesEditable& cause) const {
    return {fmt::format("this {} takes the place of your editable install of {}", cause.package,
                        cause.folder)};
  }

  Words operator()(const SyncWouldUndo& /*cause*/) const {
    return {"this is a uv project, and `uv sync` would undo the install"};
  }

  Words operator()(const Declined& /*cause*/) const { return {"nothing was changed"}; }

  Words operator()(const Interrupted& /*cause*/) const { return {"the install was interrupted"}; }

  Words operator()(const AsItWas& cause) const {
    if (cause.was_put_back) {
      return {"the earlier files were put back, and the environment is as it was"};
    }
    return {cause.follows_recovery ? "nothing else was changed" : "nothing was changed"};
  }

  Words operator()(const NotAsItWas& cause) const {
    if (cause.can_be_retried) {
      return recover_with_whlfit(fmt::format("{} could not be put back, and the journal is kept",
                                             counted(cause.count, "path")),
                                 target);
    }
    return {fmt::format(
        "the environment is not as it was: something other than the installer changed {}",
        counted(cause.count, "path"))};
  }

  Words operator()(const UnfinishedInstall& cause) const {
    Strings names;
    for (const auto& change : cause.changes) {
      names.emplace_back(trim(change.name + " " + change.to));
    }
    const auto install = names.empty() ? "an install" : "an install of " + listed(names, "and", 4);
    if (cause.is_running) {
      return advised(install + " is changing this environment now", "Ask again when it has ended.");
    }
    return recover_with_whlfit(install + " was cut short, and may have left packages half written",
                               target);
  }

  Words operator()(const Recovered& cause) const {
    Words words{"an earlier install had been cut short"};
    if (!cause.undone.empty()) {
      words.evidence.push_back("undone: " + listed(cause.undone));
    }
    if (!cause.left.empty()) {
      words.evidence.push_back("complete, so left in place: " + listed(cause.left));
    }
    return words;
  }

  Words operator()(const LostByRecovery& cause) const {
    return advised(fmt::format("{} needs {}, which was only half installed and has been undone",
                               cause.user, cause.requirement),
                   "Install it again.",
                   shell_command({"whlfit", "install", cause.requirement, "--python",
                                  target.python->executable}));
  }
};

}  // namespace

std::optional<Words> install_words(const Wording& wording) {
  return words_among(InstallCauses(), InstallWording{wording});
}

}  // namespace whlfit
