#include "whlfit/gather/wheel/member.hpp"

#include "whlfit/gather/deflate/block_search.hpp"

#include <archive.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint64_t k_window = 256 * k_kib;
/// A member up to this size stays in the window whole, so that going back costs nothing.
constexpr uint64_t k_kept_whole = 512 * k_kib;
constexpr uint64_t k_least_spacing = 512 * k_kib;
constexpr uint64_t k_checkpoints = 32;
constexpr uint64_t k_largest_rare_member = 512 * k_mib;
/// Finding a block to start a tail from takes about as long as inflating this much.
constexpr uint64_t k_cost_of_tail = 512 * k_kib;

/// Where the stored bytes lie, after the member's own header.
Extent stored_part(ByteSource& archive, const ZipEntry& entry) {
  const auto header = archive.read(entry.offset, 30 + entry.name.size());
  if (!header.starts_with("PK\x03\x04") || !header.ends_with(entry.name)) {
    fail_corrupt("its header disagrees with the zip directory");
  }
  const uint64_t start =
      entry.offset + 30 + load<uint16_t>(header, 26) + load<uint16_t>(header, 28);
  if (!within(start, entry.stored_size, entry.end)) {
    fail_corrupt("it overlaps the next member");
  }
  if (entry.method == ZipEntry::k_stored && entry.size != entry.stored_size) {
    fail_corrupt("its size is wrong");
  }
  return {start, entry.stored_size};
}

}  // namespace

std::string unpack_member(ByteSource& archive, const ZipEntry& entry, uint64_t limit) {
  if (entry.size > limit || entry.stored_size > limit) {
    fail_corrupt(fmt::format("it is larger than the limit of {} MiB", limit / k_mib));
  }
  // The streaming reader looks past the data for what follows, so give it a directory's mark.
  const auto stored = archive.read(entry.offset, std::min(entry.end - entry.offset,
                                                          entry.stored_size + 192 * k_kib)) +
                      "PK\x01\x02" + std::string(64, '\0');
  const std::unique_ptr<struct archive, int (*)(struct archive*)> reader(archive_read_new(),
                                                                         archive_read_free);
  const auto fail = [&] {
    const char* reason = archive_error_string(reader.get());
    fail_corrupt(
        fmt::format("it cannot be unpacked: {}", reason != nullptr ? reason : "its size is wrong"));
  };
  archive_read_support_format_zip_streamable(reader.get());
  archive_entry* header = nullptr;
  if (archive_read_open_memory(reader.get(), stored.data(), stored.size()) != ARCHIVE_OK) {
    fail();
  }
  if (const int status = archive_read_next_header(reader.get(), &header);
      status != ARCHIVE_OK && status != ARCHIVE_WARN) {
    fail();
  }
  std::string content(entry.size + 1, '\0');
  size_t have = 0;
  for (la_ssize_t count = 1; count != 0 && have < content.size();
       have += static_cast<size_t>(count)) {
    count = archive_read_data(reader.get(), &content[have], content.size() - have);
    if (count < 0) {
      fail();
    }
  }
  if (have != entry.size) {
    fail();
  }
  content.resize(have);
  if (update_crc32(0, content) != entry.crc) {
    fail_corrupt("its CRC is wrong");
  }
  return content;
}

MemberSource::MemberSource(ByteSource& archive, const ZipEntry& entry, Use use)
    : m_entry(entry),
      m_stored(archive, stored_part(archive, entry)),
      m_summed(use == Use::parts ? entry.size : 0) {
  if (!is_deflated() && entry.method != ZipEntry::k_stored) {
    archive.require_budget(entry.stored_size);
    m_window = unpack_member(archive, entry, k_largest_rare_member);
    m_position.produced = m_summed = entry.size;
    m_crc = entry.crc;
  } else if (is_deflated() && use == Use::parts) {
    m_tail.emplace(m_stored, entry.size);
  }
}

uint64_t MemberSource::as_stored(uint64_t inflated_bytes) const {
  return static_cast<uint64_t>(static_cast<double>(inflated_bytes) *
                               static_cast<double>(m_stored.size()) /
                               static_cast<double>(std::max<uint64_t>(size(), 1)));
}

/// Where inflating would go on from. Null for the stream's start.
const MemberSource::Position* MemberSource::checkpoint_before(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(m_checkpoints, offset, {}, &Position::produced);
  const Position* nearest = after == m_checkpoints.begin() ? nullptr : &*std::prev(after);
  const bool is_behind = offset < m_position.produced - m_window.size();
  return is_behind || (nearest != nullptr && nearest->produced > m_position.produced) ? nearest
                                                                                      : &m_position;
}

uint64_t MemberSource::gap_from_front(uint64_t offset) const {
  const auto* from = checkpoint_before(offset);
  return offset - std::min(from == nullptr ? 0 : from->produced, offset);
}

uint64_t MemberSource::gap_from_tail(uint64_t offset) const {
  if (!m_tail || !m_tail->can_grow()) {
    return UINT64_MAX;
  }
  return k_cost_of_tail + std::max(m_tail->start().inflated, offset) - offset;
}

uint64_t MemberSource::cost_of(Extent range) const {
  const uint64_t gap = std::min(gap_from_front(range.offset), gap_from_tail(range.offset));
  return as_stored(range.size + (is_deflated() ? gap : 0));
}

std::string_view MemberSource::chunk(uint64_t offset, uint64_t wanted) {
  if (m_entry.method == ZipEntry::k_stored) {
    return m_stored.chunk(offset, wanted);
  }
  if (const uint64_t gap = gap_from_front(offset); gap_from_tail(offset) < gap) {
    // A quarter, since the tables there shrink far more than code.
    require_budget(as_stored(gap_from_tail(offset)) / 4);
    // Past halfway, the way from the front is the shorter after all.
    if (const auto bytes = m_tail->chunk(offset, wanted, offset - gap / 2); !bytes.empty()) {
      return bytes;
    }
  }

  if (const uint64_t gap = gap_from_front(offset); gap > k_window) {
    // Half, since code and tables shrink unlike each other.
    require_budget(as_stored(gap) / 2);
  }
  if (const auto* from = checkpoint_before(offset); from != &m_position) {
    m_position = from == nullptr ? Position() : *from;
    m_window.clear();
  }
  while (offset >= m_position.produced) {
    advance(offset - m_position.produced + wanted);
  }
  return std::string_view(m_window).substr(m_window.size() - (m_position.produced - offset));
}

void MemberSource::skim(uint64_t offset, uint64_t stored_bytes,
                        const std::function<void(BlindPiece)>& look) {
  if (!is_deflated()) {
    const uint64_t count = std::min(stored_bytes, offset);
    const auto bytes = read(offset - count, count);
    look({bytes, bytes});
    return;
  }
  // Between two places that are known, the bytes are taken to shrink evenly.
  StreamPlace before{m_position.consumed, m_position.produced};
  StreamPlace after = m_tail ? m_tail->start() : StreamPlace{m_stored.size(), size()};
  if (offset <= before.inflated || offset >= after.inflated) {
    before = offset >= after.inflated ? after : StreamPlace();
    after = {m_stored.size(), size()};
  }
  const double share = static_cast<double>(offset - before.inflated) /
                       static_cast<double>(std::max<uint64_t>(after.inflated - before.inflated, 1));
  const auto end = static_cast<uint64_t>(std::clamp(
      std::lerp(static_cast<double>(before.stored), static_cast<double>(after.stored), share), 1.0,
      static_cast<double>(m_stored.size())));
  const uint64_t from = end - std::min(stored_bytes, end);
  m_stored.prefetch({from, end - from});
  const auto start = BlockSearch(m_stored, {from, end - from}).next();
  if (!start) {
    return;
  }
  try {
    for (BlindReader reader(m_stored, *start, end);
         reader.produced() < size() && reader.advance();) {
      look(reader.piece());
    }
  } catch (const Error& error) {
    // A start that was not real says nothing against the member.
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
  }
}

void MemberSource::advance(uint64_t wanted) {
  const uint64_t spacing = std::max(size() / k_checkpoints, k_least_spacing);
  if (m_position.produced >=
      (m_checkpoints.empty() ? 0 : m_checkpoints.back().produced) + spacing) {
    m_checkpoints.push_back(m_position);
  }

  const size_t count =
      std::min({std::max<uint64_t>(wanted, 64), k_window, size() - m_position.produced});
  const size_t kept = size() <= k_kept_whole || m_window.size() < k_window ? m_window.size() : 0;
  m_window.resize(kept + count);
  const auto fresh = std::span(m_window).subspan(kept);
  try {
    if (inflate_into(fresh, wanted) != count) {
      throw Error(Error::Kind::corrupt, "it unpacks to fewer bytes than the zip directory says",
                  "Download it again.");
    }
  } catch (const Error&) {
    m_position = Position();
    m_window.clear();
    throw;
  }
  m_position.produced += count;
  if (m_position.produced > m_summed) {
    m_crc = update_crc32(
        m_crc,
        std::string_view(fresh.data(), count).substr(count - (m_position.produced - m_summed)));
    m_summed = m_position.produced;
  }
}

/// `wanted` is how many bytes will be asked for, with these.
size_t MemberSource::inflate_into(std::span<char> output, uint64_t wanted) {
  size_t have = 0;
  auto& [inflater, consumed, produced] = m_position;
  while (have < output.size() && !inflater.finished()) {
    // Asking for more the further we get keeps a remote head cheap and a long read to few requests.
    const uint64_t ahead = std::min(std::max(consumed / 2, as_stored(wanted)), 2 * k_mib);
    auto input = consumed == m_stored.size() ? "" : m_stored.chunk(consumed, ahead);
    const size_t offered = input.size();
    const size_t count = inflater.inflate(input, output.subspan(have));
    consumed += offered - input.size();
    have += count;
    if (count == 0 && offered == input.size()) {
      break;
    }
  }
  return have;
}

void MemberSource::verify() {
  if (m_entry.method == ZipEntry::k_stored) {
    while (m_summed < size()) {
      const auto piece = chunk(m_summed, k_window);
      m_crc = update_crc32(m_crc, piece);
      m_summed += piece.size();
    }
  }
  while (m_summed < size()) {
    chunk(m_summed, k_window);
  }
  if (m_crc != m_entry.crc) {
    fail_corrupt("its CRC is wrong");
  }
}

}  // namespace whlfit
