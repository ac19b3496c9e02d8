// Files as they stand in their folders, for putting them back exactly. No link is followed.

#pragma once

#include "whlfit/base/text.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

struct FileStatus {
  uint64_t mode = 0;  ///< With the bits for its type.
  uint64_t owner = 0;
  uint64_t group = 0;
  uint64_t size = 0;
  uint64_t written = 0;  ///< In nanoseconds. A program can set this one, and not the next.
  uint64_t changed = 0;
  uint64_t device = 0;
  uint64_t inode = 0;

  bool is_folder() const;
  bool is_link() const;
};

/// Nothing where there is no such file.
std::optional<FileStatus> status_at(const std::string& path);

/// Whether the user may add and remove files in it, or in the nearest folder above it that exists.
bool is_writable(const std::string& folder);

/// All that is not a folder, at or below `path`.
Strings files_under(const std::string& path);

/// Whether both hold the same bytes, or are links to the same place.
bool same_content(const std::string& path, const std::string& other);

// Each of the following throws a system Error.

/// With its mode, time and, where the user may set it, owner. `to` must not exist.
void copy_exactly(const std::string& from, const std::string& to);

/// A hard link, or else an exact copy.
void link_or_copy(const std::string& from, const std::string& to);

/// Gives a file or folder this mode and, where the user may set it, owner.
void set_owner_and_mode(const std::string& path, const FileStatus& status);

/// Waits until a file, or a folder's list of names, would survive a power cut.
void flush_to_disk(const std::string& path);

/// The same for everything on its file system.
void flush_file_system(const std::string& path);

}  // namespace whlfit
