// What an install is about to change, written down first so that it can be undone after any stop.
//
// It is the folder .whlfit-journal in the site:
//
//   kept/N     A hard link to, or a copy of, each file that may be removed or overwritten.
//   reserve    Room that an undo can give back to a full disk.
//   journal    The lists below. It is written last and removed first, so without it nothing
//              in the environment is half done.
//   installed  There once the installer has ended well.

#pragma once

#include "whlfit/app/install/destination.hpp"
#include "whlfit/app/install/footprint.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/tree.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct Journal {
  struct Entry {
    std::string path;
    std::string package;  ///< Empty for a file that is no package's, or that of one which stays.
    FileStatus status;
    Strings names;  ///< Of all in a folder.
  };

  std::string site;
  Changes changes;
  std::vector<Entry> kept;
  std::vector<Entry> added;    ///< Files and folders that were not there, outermost first.
  std::vector<Entry> folders;  ///< Those that were there and may change, outermost first.

  std::string kept_path(size_t index) const;
  bool is_marked_installed() const;
  /// Whether it was written after the installer had ended, and so by someone else.
  bool was_written_later(const std::string& path) const;
  void mark_installed() const;
  /// Notes the time, again and again while the installer runs.
  void mark_running() const;
  /// Whether it was written so long after the last such note that the installer had died.
  bool was_written_after_run(const std::string& path) const;
  void free_reserve() const;
  /// Ends the install for good.
  void remove() const;
};

/// Keeps the files, and returns once the journal would survive a power cut. Where it throws, it
/// leaves nothing behind.
Journal write_journal(const Footprint& footprint, const Changes& changes,
                      const Destination& destination);

/// Nothing where the site has no journal. Throws an unreadable Error for a damaged one.
std::optional<Journal> read_journal(const std::string& site);

std::string journal_folder(const std::string& site);
/// Whoever changes the site holds this FileLock.
std::string lock_path(const std::string& site);

/// One problem for each of the target's sites that has a journal.
Problems unfinished_installs(const Environment& target);

}  // namespace whlfit
