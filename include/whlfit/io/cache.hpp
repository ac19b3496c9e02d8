// What whlfit remembers between runs. All of it can be worked out again.

#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace whlfit {

/// Small results on disk. Entries are checksummed and replaced atomically, so processes can share
/// a folder, and one that is damaged, full or read-only only makes whlfit slower.
class Cache {
 public:
  struct Entry {
    std::string content;
    std::chrono::seconds age;
  };

  /// An empty `folder` means the XDG cache.
  explicit Cache(std::string folder);

  std::optional<Entry> get(const std::string& key) const;
  void put(const std::string& key, const std::string& content) const;
  /// A writable folder for large files: in the cache, or else in the temporary folder.
  std::string workspace(const std::string& key) const;

 private:
  std::string path_of(const std::string& key) const;

  std::string m_folder;
};

}  // namespace whlfit
