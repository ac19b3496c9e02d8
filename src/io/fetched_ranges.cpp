#include "whlfit/io/fetched_ranges.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <mutex>
#include <string>
#include <string_view>

namespace whlfit {

void FetchedRanges::add(uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(m_mutex);
  if (!m_file) {
    m_file.reset(std::tmpfile());
  }
  if (m_file && pwrite(fileno(m_file.get()), bytes.data(), bytes.size(),
                       static_cast<off_t>(offset)) == std::ssize(bytes)) {
    m_ends[offset] = std::max(m_ends[offset], offset + bytes.size());
  }
}

std::string FetchedRanges::read(uint64_t offset, uint64_t most) const {
  const std::scoped_lock lock(m_mutex);
  const auto after = m_ends.upper_bound(offset);
  if (after == m_ends.begin() || std::prev(after)->second <= offset) {
    return {};
  }
  std::string bytes(std::min(std::prev(after)->second - offset, most), '\0');
  const ssize_t count =
      pread(fileno(m_file.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

uint64_t FetchedRanges::next_start(uint64_t offset, uint64_t end) const {
  const std::scoped_lock lock(m_mutex);
  const auto after = m_ends.upper_bound(offset);
  return after == m_ends.end() ? end : after->first;
}

}  // namespace whlfit
