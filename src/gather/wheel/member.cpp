#include "whlfit/gather/wheel/member.hpp"

#include <archive.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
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
    : m_archive(archive), m_entry(entry), m_summed(use == Use::sample ? entry.size : 0) {
  if (entry.method != ZipEntry::k_stored && entry.method != ZipEntry::k_deflated) {
    m_window = unpack_member(archive, entry, k_largest_rare_member);
    m_position.produced = m_summed = entry.size;
    m_crc = entry.crc;
    return;
  }
  const auto header = archive.read(entry.offset, 30 + entry.name.size());
  if (!header.starts_with("PK\x03\x04") || !header.ends_with(entry.name)) {
    fail_corrupt("its header disagrees with the zip directory");
  }
  m_data_offset = entry.offset + 30 + load<uint16_t>(header, 26) + load<uint16_t>(header, 28);
  if (!within(m_data_offset, entry.stored_size, entry.end)) {
    fail_corrupt("it overlaps the next member");
  }
  if (entry.method == ZipEntry::k_stored && entry.size != entry.stored_size) {
    fail_corrupt("its size is wrong");
  }
}

std::string_view MemberSource::chunk(uint64_t offset, uint64_t wanted) {
  if (m_entry.method == ZipEntry::k_stored) {
    return m_archive.chunk(m_data_offset + offset, std::min(wanted, size() - offset))
        .substr(0, size() - offset);
  }

  const auto after = std::ranges::upper_bound(m_checkpoints, offset, {}, &Position::produced);
  const uint64_t nearest = after == m_checkpoints.begin() ? 0 : std::prev(after)->produced;
  if (offset < m_position.produced - m_window.size() || nearest > m_position.produced) {
    m_position = nearest == 0 ? Position() : *std::prev(after);
    m_window.clear();
  }
  while (offset >= m_position.produced) {
    advance(offset - m_position.produced + wanted);
  }
  return std::string_view(m_window).substr(m_window.size() - (m_position.produced - offset));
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
    if (inflate_into(fresh) != count) {
      fail_corrupt("it is shorter than the zip directory says");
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

size_t MemberSource::inflate_into(std::span<char> output) {
  size_t have = 0;
  auto& [inflater, consumed, produced] = m_position;
  while (have < output.size() && !inflater.finished()) {
    // Asking for more the further we get keeps a remote head cheap and a long read to few requests.
    const uint64_t left = m_entry.stored_size - consumed;
    const uint64_t ahead =
        std::min({std::max(3 * consumed, uint64_t{output.size()}), 2 * k_mib, left});
    auto input = left == 0 ? "" : m_archive.chunk(m_data_offset + consumed, ahead).substr(0, left);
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
