#pragma once

#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace whlfit {

/// The parts of a remote file that have come so far, in a nameless temporary file, so that none is
/// fetched twice and few are in memory. It keeps nothing where that cannot be written. Safe across
/// threads.
class FetchedRanges {
 public:
  void add(uint64_t offset, std::string_view bytes);
  /// Up to `most` bytes from `offset` on. Empty where that byte is not kept.
  std::string read(uint64_t offset, uint64_t most) const;
  /// Where the first part after `offset` starts, or else `end`.
  uint64_t next_start(uint64_t offset, uint64_t end) const;

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> m_file{nullptr, std::fclose};
  mutable std::mutex m_mutex;
  std::map<uint64_t, uint64_t> m_ends;  ///< By start.
};

}  // namespace whlfit
