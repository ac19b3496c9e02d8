#pragma once

#include "whlfit/gather/index/sources.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/package_set.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/supply.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

/// Gives the solver real listings and wheels. It reads no wheel twice, and does not ask again for
/// one that could not be fetched.
class IndexSupply : public Supply {
 public:
  /// `depth` is how far a wheel is read once its metadata has passed.
  IndexSupply(Network& network, SourceOptions options, std::function<InstallerSettings()> installer,
              WheelReader::Depth depth, System system, const Knowledge& rules)
      : m_network(network),
        m_sources(network, std::move(options), std::move(installer), rules),
        m_depth(depth),
        m_system(system),
        m_rules(rules) {}

  const ProjectListing& list(const std::string& project, const Environment& target,
                             Scope scope) override {
    return m_sources.list(project, target, scope);
  }
  bool refresh(const std::string& project) override { return m_sources.refresh(project); }
  bool widen(const std::string& project) override { return m_sources.widen(project); }
  ListedFile locate(const std::string& location) override;
  std::string mirrored(const std::string& url) override { return m_network.http.mirrored(url); }
  void read_metadata(Candidate& candidate) override;
  WheelAssessment read_and_assess(Candidate& candidate, const Judge& judge) override;
  void download(Candidate& candidate) override;
  void prefetch_metadata(const std::vector<const Candidate*>& candidates) override;
  Toolchain toolchain(const Python& python) override;
  SourceFacts read_sources(const ListedFile& archive) override;

 private:
  WheelReader& reader_for(const Candidate& candidate);
  void note_copy(Candidate& candidate) const;

  Network& m_network;
  Sources m_sources;
  WheelReader::Depth m_depth;
  System m_system;
  const Knowledge& m_rules;
  std::map<std::string, WheelReader> m_readers;  ///< By URL and listed hash.
  struct Copy {
    std::string path;
    std::string sha256;
  };
  std::map<std::string, Copy> m_copies;  ///< Likewise.
  std::optional<Toolchain> m_toolchain;  ///< Finding it starts the compilers.
};

}  // namespace whlfit
