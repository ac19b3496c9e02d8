// What stops an install, and what becomes of the environment then.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/version.hpp"

#include <cstddef>
#include <string>

namespace whlfit {

/// `install` was asked for another torch, and leaves torch alone.
struct TorchNotInstalled {
  static constexpr Code k_code = Code::torch_replaced;
  TorchBuild asked;
};

/// The installer's plan would overwrite or hide a file that torch needs.
struct OverwritesTorch {
  static constexpr Code k_code = Code::torch_replaced;
  std::string package;
  std::string owner;
};

/// A wheel requires what torch, or the user's constraints, rule out.
struct NeedsWhatIsHeld {
  static constexpr Code k_code = Code::install_failed;
  std::string requirement;
  VersionConflict hold;
};

/// A package uses torch only by an extra, which rules out the installed one.
struct CannotUseTorch {
  static constexpr Code k_code = Code::torch_mismatch;
  std::string package;  ///< With its version.
  std::string requirement;
  Version have;
};

/// The installer found no set of dependencies.
struct NoDependencySet {
  static constexpr Code k_code = Code::install_failed;
  Strings holds;              ///< Those that the installer's own message speaks of.
  std::string without_wheel;  ///< The dependency that it found no wheel of, if it names one.
};

/// One of the installer's indexes did not answer.
struct DependenciesUnavailable {
  static constexpr Code k_code = Code::source_unavailable;
};

/// A dry run under --offline, of a wheel that would have to be downloaded.
struct DependenciesNotPlanned {
  static constexpr Code k_code = Code::unverified;
};

struct DependencyNeedsBuild {
  static constexpr Code k_code = Code::install_failed;
  std::string package;
};

/// The requirements have hashes, and none for this package.
struct HashNotGiven {
  static constexpr Code k_code = Code::install_failed;
  std::string package;
};

/// uv's settings take them from a certain index, which the installer cannot be held to.
struct DependenciesTiedToIndex {
  static constexpr Code k_code = Code::install_failed;
  Strings packages;
};

/// The package will write over files of another one, which stays.
struct SharesFiles {
  static constexpr Code k_code = Code::files_shared;
  std::string package;
  std::string owner;
  size_t count = 0;
};

struct ReplacesCondaPackage {
  static constexpr Code k_code = Code::files_shared;
  std::string package;
};

struct InstallerFailed {
  static constexpr Code k_code = Code::install_failed;
  Installer installer = Installer::pip;
  std::string ending;  ///< How the child ended.
};

/// What Python finds afterwards is not what was to be installed.
struct InstalledElsewhere {
  static constexpr Code k_code = Code::install_failed;
  std::string package;
  std::string found;  ///< The copy that Python takes in its place, if any.
};

struct ImportFailed {
  static constexpr Code k_code = Code::install_failed;
  std::string module;  ///< Or the path of a library.
  std::string ending;  ///< Set where the process did not live to report it.
};

/// A module that the asked-for packages can be imported without.
struct PartDoesNotImport {
  static constexpr Code k_code = Code::unverified;
  std::string module;
};

/// An installed package imports now, and would not afterwards.
struct StopsImporting {
  static constexpr Code k_code = Code::install_failed;
  std::string package;
};

/// The plan was made again without this version, since a trial import failed with it.
struct HeldBack {
  static constexpr Code k_code = Code::version_conflict;
  std::string package;
  std::string version;
  std::string importer;  ///< The package that did not import, which may be the same.
};

/// The plan was made again with older versions, and the last import failed over this one.
struct OlderTriedInVain {
  static constexpr Code k_code = Code::version_conflict;
  std::string package;
  std::string version;
};

/// Its import failed only for want of a GPU or its driver.
struct ImportNotProved {
  static constexpr Code k_code = Code::unverified;
  std::string package;
};

/// Every line of the requirements files is met by what is installed.
struct AlreadyMet {
  static constexpr Code k_code = Code::unverified;
};

struct ReplacesEditable {
  static constexpr Code k_code = Code::unverified;
  std::string package;
  std::string folder;
};

struct SyncWouldUndo {
  static constexpr Code k_code = Code::unverified;
  Strings requirements;
};

/// The user said no to a third party's wheel.
struct Declined {
  static constexpr Code k_code = Code::usage;
};

struct Interrupted {
  static constexpr Code k_code = Code::install_failed;
};

/// The environment was looked at after a failed install, and nothing in it differs.
struct AsItWas {
  static constexpr Code k_code = Code::install_failed;
  bool was_put_back = false;
  bool follows_recovery = false;
};

/// The same, where something does. The paths are its evidence.
struct NotAsItWas {
  static constexpr Code k_code = Code::install_unfinished;
  size_t count = 0;
  bool can_be_retried = false;  ///< The journal and the earlier files are still there.
};

/// There is a journal in the environment.
struct UnfinishedInstall {
  static constexpr Code k_code = Code::install_unfinished;
  Changes changes;
  bool is_running = false;
};

struct Recovered {
  static constexpr Code k_code = Code::install_unfinished;
  Strings undone;
  Strings left;  ///< Whole, and wanted by what someone has installed since.
};

/// Someone has since installed a package that needs one which the recovery took away.
struct LostByRecovery {
  static constexpr Code k_code = Code::package_missing;
  std::string user;
  std::string requirement;
};

using InstallCauses =
    CauseList<TorchNotInstalled, OverwritesTorch, NeedsWhatIsHeld, CannotUseTorch, NoDependencySet,
              DependenciesUnavailable, DependenciesNotPlanned, DependencyNeedsBuild,
              DependenciesTiedToIndex, HashNotGiven, SharesFiles, ReplacesCondaPackage,
              InstallerFailed, InstalledElsewhere, ImportFailed, PartDoesNotImport, StopsImporting,
              HeldBack, OlderTriedInVain, ImportNotProved, AlreadyMet, ReplacesEditable,
              SyncWouldUndo, Declined, Interrupted, AsItWas, NotAsItWas, UnfinishedInstall,
              Recovered, LostByRecovery>;

}  // namespace whlfit
