#pragma once

#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/resolve/shortlist.hpp"

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whlfit {

/// Picks the best wheel for a requirement, and looks inside it before recommending it.
class Resolver {
 public:
  Resolver(Sources& sources, bool full) : m_sources(sources), m_full(full) {}

  /// With no choice, the findings name the obstacle. The ways out are added by add_ways_out.
  Resolution resolve(const Requirement& requirement, const Environment& target,
                     ShortlistOptions options = {});

  /// Leaves a wheel out from now on, after its whole file was found wanting.
  void exclude(const std::string& url, const Finding& reason) { m_excluded[url] = reason; }
  Sources& sources() const { return m_sources; }

 private:
  struct Verified {
    Choice choice;
    Findings findings;
    bool dead_link = false;
  };

  std::optional<Verified> choose(const Shortlist& shortlist, const Environment& target,
                                 std::vector<Rejection>& rejected);
  Verified verify(const Shortlist::Entry& entry, const Environment& target);
  void look_inside(WheelReader& reader, const Environment& target, Verified& verified) const;
  void prefetch_metadata(std::span<const Shortlist::Entry> entries);
  WheelReader& reader_for(const Candidate& candidate);

  Sources& m_sources;
  bool m_full;
  std::map<std::string, std::unique_ptr<WheelReader>> m_readers;
  std::map<std::string, Finding> m_excluded;
};

/// The note that names a publisher other than the project itself.
Finding third_party_note(const Candidate& candidate);

}  // namespace whlfit
