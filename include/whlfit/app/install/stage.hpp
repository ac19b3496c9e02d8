// The new packages, unpacked outside the environment.
//
// The stage is laid out like a virtual environment. It tells which files the install will write,
// gives the judge their libraries, and lets Python import them before anything is touched.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/lock.hpp"
#include "whlfit/model/environment.hpp"

#include <set>
#include <stop_token>
#include <string>

namespace whlfit {

class Stage {
 public:
  /// Takes a private folder in the cache, and clears it of what a killed run left. `use` tells it
  /// from the folders of other runs that may go on meanwhile.
  Stage(const Cache& cache, const Destination& destination, const std::string& use);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  /// Starts again with no packages, under another prefix.
  void clear();

  const std::string& prefix() const { return m_prefix; }
  std::string site() const { return join_path(m_prefix, m_destination.site_in_prefix); }
  /// A folder beside the prefix, which outlasts `clear`. It is made where it is missing.
  std::string folder(const std::string& name) const;

  /// Unpacks a wheel as an installer would, less its scripts' wrappers. Safe across threads.
  /// After a `stop` it leaves a part.
  void unpack(const std::string& wheel, const std::string& name, const std::stop_token& stop) const;

  /// Where a staged file will be once it is installed.
  std::string destination_of(const std::string& staged) const;

  /// Links in all that will stay in the real site, so that the stage can take its place.
  void link_the_rest(const std::set<std::string>& removed) const;

 private:
  const Destination& m_destination;
  std::string m_root;
  FileLock m_lock;
  std::string m_prefix;
  int m_prefixes = 0;
};

/// Writes a dist-info folder with no files, by which an installer takes the package for installed.
/// Returns its path.
std::string write_stand_in(const Distribution& package, const std::string& site);

}  // namespace whlfit
