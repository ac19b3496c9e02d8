#include "whlfit/io/fetched_ranges.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>

namespace whlfit {

namespace {

/// Negative where none can be made.
int temporary_file() {
  static const int descriptor = [] {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "whlfit-XXXXXX";
    const int made = error ? -1 : mkostemp(path.data(), O_CLOEXEC);
    if (made >= 0) {
      unlink(path.c_str());
    }
    return made;
  }();
  return descriptor;
}

}  // namespace

void FetchedRanges::add(uint64_t offset, std::string_view bytes) {
  static std::atomic<uint64_t> used;
  const Part part{offset + bytes.size(), used.fetch_add(bytes.size())};
  if (pwrite(temporary_file(), bytes.data(), bytes.size(), static_cast<off_t>(part.place)) ==
      std::ssize(bytes)) {
    const std::scoped_lock lock(m_mutex);
    m_parts[offset] = std::ranges::max(m_parts[offset], part, {}, &Part::end);
  }
}

std::string FetchedRanges::read(uint64_t offset, uint64_t most) const {
  const std::scoped_lock lock(m_mutex);
  const auto after = m_parts.upper_bound(offset);
  if (after == m_parts.begin() || std::prev(after)->second.end <= offset) {
    return {};
  }
  const auto& [start, part] = *std::prev(after);
  std::string bytes(std::min(part.end - offset, most), '\0');
  const ssize_t count = pread(temporary_file(), bytes.data(), bytes.size(),
                              static_cast<off_t>(part.place + offset - start));
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

uint64_t FetchedRanges::next_start(uint64_t offset, uint64_t end) const {
  const std::scoped_lock lock(m_mutex);
  const auto after = m_parts.upper_bound(offset);
  return after == m_parts.end() ? end : after->first;
}

}  // namespace whlfit
