#pragma once

#include "whlfit/io/file.hpp"
#include "whlfit/io/interrupt.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace whlfit {

/// A lock between processes. The kernel lets go of it however its holder ends.
///
/// Its file is there only while it is held, and so are the folders that had to be made for it.
class FileLock {
 public:
  /// Calls `on_waiting` and waits, where another process has it. Throws a system Error where the
  /// file cannot be made or locked.
  FileLock(const std::string& path, const std::function<void()>& on_waiting);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// Whether child processes hold it too, so that one which outlives whlfit still keeps others out.
  void pass_to_children(bool passed) const;

  /// The time now, by the clock of the file system that it lies on.
  uint64_t time_on_disk() const;

  static bool is_held(const std::string& path);

 private:
  Strings m_made_folders;  ///< Innermost first.
  Descriptor m_file;
  std::optional<TemporaryPath> m_path;
};

/// The last holder removes the file, so one who waited may have locked a file that has no name.
bool is_still_at(const Descriptor& file, const std::string& path);

}  // namespace whlfit
