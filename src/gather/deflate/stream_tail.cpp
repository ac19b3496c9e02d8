#include "whlfit/gather/deflate/stream_tail.hpp"

#include "whlfit/gather/deflate/block_search.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

/// In stored bytes. zlib's blocks take up to 64 KiB, and most take half of that.
constexpr uint64_t k_shortest_stretch = 64 * k_kib;
constexpr uint64_t k_longest_stretch = k_mib;
/// These two end the search in a stream of fixed blocks, or one that holds other streams.
constexpr uint64_t k_longest_search = 4 * k_mib;
constexpr int k_most_false_starts = 32;

}  // namespace

StreamPlace StreamTail::start() const {
  return m_stretches.empty() ? StreamPlace{m_stream.size(), m_size}
                             : StreamPlace{m_stretches[0].start.byte, m_stretches[0].offset};
}

std::string_view StreamTail::chunk(uint64_t offset, uint64_t wanted, uint64_t earliest) {
  const auto go_further_back = [&] { return start().inflated > earliest && grow(offset); };
  while (start().inflated > offset) {
    if (!go_further_back()) {
      return {};
    }
  }
  move_to(offset);
  const auto piece = m_reader->piece();
  const size_t from = piece.first.size() - (m_reader_offset + m_reader->produced() - offset);
  const auto bytes = piece.first.substr(from, std::max<uint64_t>(wanted, 1));
  if (piece.is_known(from, bytes.size())) {
    return bytes;
  }
  m_filled.resize(bytes.size());
  for (size_t index = 0; index < bytes.size(); ++index) {
    const BlindByte byte = piece.at(from + index);
    while (m_window.look_up(byte) >= k_first_unknown) {
      if (!go_further_back()) {
        return {};
      }
    }
    m_filled[index] = static_cast<char>(m_window.look_up(byte));
  }
  return m_filled;
}

/// Adds one stretch, which with luck starts just before the inflated byte `towards`.
bool StreamTail::grow(uint64_t towards) {
  const auto [end, end_offset] = start();
  const uint64_t covered = m_stream.size() - end;
  // Symbol tables, which come last, shrink more than code, so the tail's own ratio is the better.
  const double ratio = static_cast<double>(covered) /
                       static_cast<double>(std::max<uint64_t>(m_size - end_offset, 1));
  const auto distance = static_cast<uint64_t>(
      ratio * static_cast<double>(end_offset - std::min(towards, end_offset)));
  uint64_t step = std::min(std::max(distance, covered / 4) + k_shortest_stretch, k_longest_stretch);

  int false_starts = 0;
  for (uint64_t to = end; !m_is_stuck && to > 0 && end - to < k_longest_search; step *= 2) {
    const uint64_t from = to - std::min(step, to);
    m_stream.prefetch({from, to - from});
    BlockSearch search(m_stream, {from, to - from});
    for (auto found = search.next(); found && found->byte < end && !m_is_stuck;
         found = search.next()) {
      if (auto stretch = stretch_from(*found)) {
        m_window.fill_from(stretch->last_window);
        m_stretches.push_front(std::move(*stretch));
        return true;
      }
      m_is_stuck = ++false_starts == k_most_false_starts;
    }
    to = from;
  }
  m_is_stuck = true;
  return false;
}

/// Nothing unless it ends where the tail starts.
std::optional<StreamTail::Stretch> StreamTail::stretch_from(BlockStart from) {
  const auto [end, end_offset] = start();
  BlindReader reader(m_stream, from, end);
  try {
    while (reader.produced() <= end_offset && reader.advance()) {
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    return std::nullopt;
  }
  if (reader.produced() > end_offset || !reader.ended_well()) {
    return std::nullopt;
  }
  return Stretch{from, end_offset - reader.produced(), reader.last_window()};
}

/// Leaves `offset` in the reader's piece.
void StreamTail::move_to(uint64_t offset) {
  const auto stretch =
      std::prev(std::ranges::upper_bound(m_stretches, offset, {}, &Stretch::offset));
  const auto reached = [&] { return m_reader_offset + m_reader->produced(); };
  if (!m_reader || offset < reached() - m_reader->piece().first.size() ||
      reached() < stretch->offset) {
    m_reader.emplace(m_stream, stretch->start, m_stream.size());
    m_reader_offset = stretch->offset;
    m_window = Window();
    for (auto earlier = std::reverse_iterator(stretch); earlier != m_stretches.rend(); ++earlier) {
      m_window.fill_from(earlier->last_window);
    }
  }
  try {
    while (reached() <= offset) {
      if (!m_reader->advance()) {
        fail_corrupt("its compressed data is damaged");
      }
    }
  } catch (const Error&) {
    m_reader.reset();
    throw;
  }
}

}  // namespace whlfit
