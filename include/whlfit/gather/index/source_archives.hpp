// whlfit takes only wheels, but an installer may build sources in a wheel's place. A public wheel
// must not answer for a private package that is published only as sources.

#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/pep/version.hpp"

#include <set>
#include <vector>

namespace whlfit {

/// Those of one project.
class SourceArchives {
 public:
  struct Index {
    bool is_in_order = false;  ///< See Source.
    bool is_private = false;
    bool is_found_by_name = false;  ///< See ListedSources.
  };

  /// Leaves the wheels. Call it for the indexes in their order.
  void take_from(Listing& files, Index index);
  /// For indexes that have no order, where the highest version wins.
  void put_private_before_older(Listing& wheels) const;
  const std::vector<ListedSources>& all() const { return m_all; }

 private:
  std::vector<ListedSources> m_all;
  std::vector<Version> m_of_earlier_indexes;
  std::set<Version> m_private;
  std::set<Version> m_public;
};

}  // namespace whlfit
