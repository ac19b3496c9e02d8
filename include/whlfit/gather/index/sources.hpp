#pragma once

#include "whlfit/gather/index/formats.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/environment.hpp"

#include <map>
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
  bool official_only = false;
  bool refresh = false;
};

struct Source {
  std::string location;
  bool built_in = false;
  bool is_default_index = false;
};

/// The wheels of one project, from all of its sources.
struct ProjectListing {
  struct File {
    Listed listed;
    bool built_in = false;
  };

  std::vector<File> files;
  Findings outages;
  Strings sources;
};

class Sources {
 public:
  /// `installer` is only where pip or uv would look. `every_torch` asks the sources that have a
  /// page for each CUDA about all of those, unless the target's torch was named by an option.
  enum class Scope : uint8_t { all, installer, every_torch };
  Sources(Network& network, SourceOptions options)
      : m_network(network), m_options(std::move(options)) {}

  /// Asks the project's sources side by side. Some depend on the target's torch.
  /// An empty project means all that the given indexes hold.
  const ProjectListing& list(const std::string& project, const Environment& target,
                             Scope scope = Scope::all);

  const SourceOptions& options() const { return m_options; }
  Network& network() const { return m_network; }

 private:
  std::vector<Source> sources_for(const std::string& project, const Environment& target,
                                  Scope scope, Findings& problems);
  bool is_installers_own(const std::string& index, const Environment& target) const;
  void add_installer_sources(const Environment& target, std::vector<Source>& sources,
                             Findings& problems);

  Network& m_network;
  SourceOptions m_options;
  std::map<std::string, ProjectListing> m_listings;
};

/// A folder of wheels, a local simple repository, an exported index, a page or a file of URLs.
Listing read_local_source(const std::string& path, const std::string& project);

}  // namespace whlfit
