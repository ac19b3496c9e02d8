// whlfit names no package index of its own: it looks where the user's installer would.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/route.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/pep/metadata.hpp"

#include <cstdint>
#include <exception>
#include <map>
#include <string>
#include <vector>

namespace whlfit {

struct ConfiguredIndex {
  std::string url;
  bool is_flat = false;               ///< One page of links, for all projects.
  std::vector<int> ignored_statuses;  ///< They mean that it lacks the project.
  bool needs_login = false;

  bool operator==(const ConfiguredIndex&) const = default;
};

enum class IndexStrategy : uint8_t {
  best_of_all,
  first_index,  ///< Only the first that has the project.
  first_match,  ///< The first that has a version which will do.
};

/// Where the user's own pip or uv would look for packages, and what it would take.
struct InstallerSettings {
  Installer installer = Installer::pip;
  ConfiguredIndex index;  ///< Its URL is empty where none is configured.
  bool has_default_index = true;
  std::vector<ConfiguredIndex> extra_indexes;  ///< In uv's order, which puts them first.
  Strings links;
  bool no_index = false;
  bool has_others_indexes = false;
  Strings others_links;  ///< Those of `links` that only the other installer knows.
  std::exception_ptr why_indexes_unknown;  ///< The other installer's settings cannot be read.
  IndexStrategy strategy = IndexStrategy::best_of_all;
  std::map<std::string, ConfiguredIndex> pinned;  ///< By project: the only one that it comes from.
  std::string torch_channel;                      ///< Such as cu128.
  bool has_torch_backend = false;  ///< uv then takes torch's family from PyTorch's index.
  Route route;

  Strings constraint_files;
  Strings constraints;
  Strings overrides;
  Strings exclusions;
  std::map<std::string, std::string> uv_choices;  ///< Further settings, by their keys.
  /// In place of a package's own. One with no version is for all.
  std::vector<Metadata> told_metadata;
  bool allows_prereleases = false;
  bool prefers_binary = false;
  Strings no_binary;  ///< Each as that option takes it.
  Strings only_binary;

  /// Whether what that index has is taken from there in any case.
  bool asks_first(const ConfiguredIndex& one) const {
    return extra_indexes.empty()
               ? has_default_index && one == index
               : strategy == IndexStrategy::first_index && one == extra_indexes[0];
  }
  bool names_an_index() const {
    return !index.url.empty() || !extra_indexes.empty() || !pinned.empty() || no_index;
  }
};

/// `uv_project` is the folder of one that was named.
InstallerSettings read_installer_settings(const Environment& target, Installer installer,
                                          const std::string& uv_project = {});

/// For settings that name no index. A private package must not give way to a public one of its
/// name only because the other installer is the one that was told of its index.
InstallerSettings with_others_indexes(InstallerSettings own, const Environment& target);

/// The index that uv or pip uses when nothing is configured. Empty where neither is at hand, or
/// no Python is. It starts the installer, opens no connection, and caches the answer for a week.
std::string default_index(const Environment& target, const Cache& cache);

}  // namespace whlfit
