#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace whlfit {

/// The parts of a remote file that have come so far, so that none is fetched twice and few are in
/// memory. All remote files share one nameless temporary file, and nothing is kept where that
/// cannot be written. Safe across threads.
class FetchedRanges {
 public:
  void add(uint64_t offset, std::string_view bytes);
  /// Up to `most` bytes from `offset` on. Empty where that byte is not kept.
  std::string read(uint64_t offset, uint64_t most) const;
  /// Where the first part after `offset` starts, or else `end`.
  uint64_t next_start(uint64_t offset, uint64_t end) const;

 private:
  struct Part {
    uint64_t end = 0;
    uint64_t place = 0;  ///< In the temporary file.
  };

  mutable std::mutex m_mutex;
  std::map<uint64_t, Part> m_parts;  ///< By start.
};

}  // namespace whlfit
