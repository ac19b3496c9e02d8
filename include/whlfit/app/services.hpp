// What all commands share: the rules, the target, the network and the sources of wheels.
//
// Each command is one function in this folder, from a request to a report. None prints anything.

#pragma once

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/index/sources.hpp"
#include "whlfit/gather/project/project_file.hpp"
#include "whlfit/gather/project/requirements_file.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace whlfit {

class IndexSupply;

struct Settings {
  TargetOptions target;
  SourceOptions sources;
  Strings mirrors;  ///< As "FROM=TO".
  Strings rules_files;
  Selection selection;
  std::string cache_folder;
  uint64_t cache_limit = 0;
  bool offline = false;
  bool strict = false;  ///< A warning counts as a failure.
  bool full = false;    ///< Read every byte of a wheel.
  /// How long to wait for a server. Commands that only improve their advice with one wait less.
  int connect_seconds = 10;
  std::function<void(const std::string&)> trace;  ///< Is told of each request.
  Progress progress;
};

class Services {
 public:
  explicit Services(Settings given);
  ~Services();

  /// Read on first use, so that the target's Python can start first. That use must come before any
  /// other thread's. Throws an unreadable Error for a wrong rules file.
  const Knowledge& rules();
  /// Made on first use, with the proxy and certificates of that target's installer.
  Network& network(const Environment& target);
  /// Made on first use. A requirements file's indexes stand in for the installer's.
  IndexSupply& supply(const Environment& target, const RequirementsFile& requirements = {});

  /// The installer's settings, with the indexes of the requirements laid over them.
  InstallerSettings installer(const Environment& target, const RequirementsFile& requirements = {});
  /// Reads the files, of any kind, after the constraints and other choices of the installer's own
  /// settings.
  RequirementsFile read_requirements(const Strings& paths, const Environment& target,
                                     const std::string& base = {});

  const Settings settings;

 private:
  std::unique_ptr<const Knowledge> m_rules;
  std::mutex m_mutex;
  std::optional<InstallerSettings> m_installer;
  RequirementsFile m_requirements;  ///< The last that were read.
  std::unique_ptr<Network> m_network;
  std::unique_ptr<IndexSupply> m_supply;
};

/// The report of a run that this Error has stopped.
FailureReport failure_report(const Error& error);

}  // namespace whlfit
