// Where a project's wheels are looked for: the indexes that were given, or else the publishers in
// the rules and the installer's own index.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/gather/index/installer_settings.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

struct SourceOptions {
  Strings indexes;  ///< In place of the built-in sources.
  Strings extra_indexes;
  /// From a requirements file: they stand in for the installer's settings.
  std::string file_index;
  Strings file_extra_indexes;
  bool file_has_no_index = false;
  bool official_only = false;
  Freshness freshness = Freshness::recent;
};

struct Source {
  std::string location;
  bool built_in = false;
  bool is_default_index = false;
};

class Sources {
 public:
  Sources(Network& network, SourceOptions options, const Knowledge& rules)
      : m_network(network), m_options(std::move(options)), m_rules(rules) {}

  /// Asks the project's sources side by side. Some depend on the target's torch.
  /// An empty project means all that the given indexes hold.
  const ProjectListing& list(const std::string& project, const Environment& target, Scope scope);

 private:
  /// A source that has no page for each project, as read once for all.
  struct WholeSource {
    std::map<std::string, Listing> by_project;
    std::optional<Outage> outage;
  };

  Fetched fetch(const std::string& location, const std::string& project);
  std::vector<Source> sources_for(const std::string& project, const Environment& target,
                                  Scope scope, std::vector<Outage>& outages);
  /// Returns whether a built-in publisher is known to have the project.
  bool add_publishers(const std::string& project, const Environment& target, Scope scope,
                      std::vector<Source>& sources) const;
  bool is_installers_own(const std::string& index, const Environment& target);
  const InstallerSettings& installer_settings(const Environment& target);
  void add_installer_sources(const Environment& target, std::vector<Source>& sources,
                             std::vector<Outage>& outages);

  Network& m_network;
  SourceOptions m_options;
  const Knowledge& m_rules;
  std::map<std::string, ProjectListing> m_listings;
  std::optional<InstallerSettings> m_installer_settings;
  std::mutex m_mutex;
  std::map<std::string, WholeSource> m_whole_sources;
};

}  // namespace whlfit
