// The files of a target: this machine's, a container image's, or those on a Windows disk. All that
// gathers facts from an environment reads through this, so they differ nowhere else.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/library.hpp"
#include "whlfit/model/platform.hpp"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

/// Links are followed. A question never throws, and is safe across threads.
class FileSystem {
 public:
  struct Status {
    enum class Kind : uint8_t { absent, file, folder, other };

    Kind kind = Kind::absent;
    uint64_t size = 0;
    std::pair<uint64_t, uint64_t> identity;  ///< The same for every path to one file.
  };

  struct Entry {
    std::string name;
    bool is_folder = false;
    bool is_link = false;
  };

  /// A file's bytes, which last as long as this does.
  struct Content {
    std::string_view bytes;
    std::shared_ptr<const void> keeper;
  };

  FileSystem() = default;
  FileSystem(const FileSystem&) = delete;
  FileSystem& operator=(const FileSystem&) = delete;
  virtual ~FileSystem() = default;

  virtual Status status(const std::string& path) const = 0;
  /// With links resolved; empty where it does not exist.
  virtual std::string real_path(const std::string& path) const = 0;
  /// Sorted names; none where the folder cannot be read.
  virtual Strings list(const std::string& folder) const = 0;
  /// The same in any order, with what each is.
  virtual std::vector<Entry> entries(const std::string& folder) const = 0;
  /// Nothing for what is not a regular file, or cannot be read.
  virtual std::optional<std::string> read(const std::string& path) const = 0;
  /// The same without a copy where that can be spared, for a file that may be large.
  virtual std::optional<Content> view(const std::string& path) const = 0;
  /// Null where there is no such file. One that is not a sound library is marked `damaged`.
  virtual LibraryPtr library(const std::string& path) const = 0;
  /// Throws an Error where the library is absent or damaged.
  virtual GpuCode gpu_code(const std::string& path) const = 0;

  /// The one whose libraries `library` opens.
  virtual System system() const { return System::gnu_linux; }
  /// A path that one of the target's own files gives, in the form that the others here take.
  virtual std::string path_for(std::string_view written) const { return std::string(written); }

  bool is_file(const std::string& path) const { return status(path).kind == Status::Kind::file; }
  bool is_folder(const std::string& path) const {
    return status(path).kind == Status::Kind::folder;
  }
  /// Empty where it cannot be read.
  std::string text(const std::string& path) const { return read(path).value_or(""); }
};

/// Null stands for this machine's.
using FileSystemPtr = std::shared_ptr<const FileSystem>;

}  // namespace whlfit
