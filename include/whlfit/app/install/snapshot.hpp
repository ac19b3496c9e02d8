#pragma once

#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Keeps hard links to the files of the packages that an installer is about to change, so that a
/// failed install can be undone without a network and whatever those packages came from.
class Snapshot {
 public:
  Snapshot(const Environment& target, const Strings& packages);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  /// Removes what was installed since, and puts the kept files back.
  void restore();

 private:
  const Environment& m_target;
  Strings m_packages;
  std::string m_folder;
  Strings m_files;  ///< The file at index N is kept as m_folder/N.
  bool m_keep_folder = false;
};

}  // namespace whlfit
