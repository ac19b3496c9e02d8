#include "whlfit/gather/deflate/block_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr uint64_t k_search_step_bytes = 16 * k_kib;
/// A dynamic header has at most 74 + 316 * 7 bits, and each look at it takes 8 bytes.
constexpr uint64_t k_header_bytes = 320;
constexpr unsigned k_stored_type = 0;
/// Of the 57 that one look gives, these leave room for a header's first 13.
constexpr uint64_t k_bits_at_once = 44;
constexpr unsigned k_end_of_block = 256;
constexpr unsigned k_most_lengths = 286 + 30;
constexpr unsigned k_longest_code = 15;
/// The code in which a header spells the lengths of the other two.
constexpr unsigned k_longest_header_code = 7;
constexpr std::array<uint8_t, 19> k_header_code_order{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                      11, 4,  12, 3, 13, 2, 14, 1, 15};

/// At least 57 bits from this one on.
uint64_t bits_at(std::string_view bytes, uint64_t bit) {
  return load<uint64_t>(bytes, bit / 8) >> (bit % 8);
}

constexpr uint64_t low_bits(uint64_t value, uint64_t count) {
  return value & ((uint64_t{1} << count) - 1);
}

/// A code is complete where the shares of its lengths add up to 1 << longest.
constexpr unsigned share_of(uint64_t length, unsigned longest) {
  return length == 0 ? 0 : 1U << (longest - length);
}

/// For four 3-bit lengths at a time, since this is asked at a fifth of all bits.
constexpr auto k_shares_of_four = [] {
  std::array<uint16_t, 4096> shares{};
  for (unsigned lengths = 0; lengths < shares.size(); ++lengths) {
    for (unsigned rest = lengths; rest != 0; rest >>= 3U) {
      shares.at(lengths) += share_of(low_bits(rest, 3), k_longest_header_code);
    }
  }
  return shares;
}();

bool is_complete_header_code(uint64_t lengths) {
  const auto four = [&](unsigned first) {
    return k_shares_of_four[low_bits(lengths >> first * 3, 12)];
  };
  return four(0) + four(4) + four(8) + four(12) + four(16) == 1U << k_longest_header_code;
}

struct HeaderSymbol {
  uint8_t value;
  uint8_t length;
};

/// By the next 7 bits of input.
using HeaderCode = std::array<HeaderSymbol, 1U << k_longest_header_code>;

HeaderCode header_code(uint64_t packed_lengths) {
  std::array<uint8_t, k_header_code_order.size()> lengths{};
  for (const uint8_t symbol : k_header_code_order) {
    lengths.at(symbol) = low_bits(packed_lengths, 3);
    packed_lengths >>= 3U;
  }
  HeaderCode table{};
  unsigned code = 0;
  for (uint8_t length = 1; length <= k_longest_header_code; ++length, code <<= 1U) {
    for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths.at(symbol) != length) {
        continue;
      }
      unsigned reversed = 0;
      for (unsigned bit = 0; bit < length; ++bit) {
        reversed = reversed << 1U | (code >> bit & 1U);
      }
      for (size_t index = reversed; index < table.size(); index += size_t{1} << length) {
        table.at(index) = {static_cast<uint8_t>(symbol), length};
      }
      ++code;
    }
  }
  return table;
}

unsigned sum_of_shares(std::span<const uint8_t> lengths) {
  unsigned sum = 0;
  for (const uint8_t length : lengths) {
    sum += share_of(length, k_longest_code);
  }
  return sum;
}

/// Whether the lengths that are spelt from `bit` on make a code for literals and one for distances.
bool spells_two_codes(std::string_view bytes, uint64_t bit, const HeaderCode& code,
                      uint64_t literals, uint64_t distances) {
  // Symbols 16 to 18 stand for a run, whose length is `least` and a number of `extra_bits`.
  struct Run {
    uint8_t extra_bits;
    uint8_t least;
  };
  constexpr std::array<Run, 3> k_runs{{{2, 3}, {3, 3}, {7, 11}}};
  constexpr uint8_t k_repeat = 16;

  std::array<uint8_t, k_most_lengths> lengths{};
  for (uint64_t count = 0; count < literals + distances;) {
    const auto [symbol, length] = code.at(low_bits(bits_at(bytes, bit), k_longest_header_code));
    bit += length;
    if (symbol < k_repeat) {
      lengths.at(count++) = symbol;
      continue;
    }
    const auto [extra_bits, least] = k_runs.at(symbol - k_repeat);
    const uint64_t run = least + low_bits(bits_at(bytes, bit), extra_bits);
    bit += extra_bits;
    if (count + run > literals + distances || (symbol == k_repeat && count == 0)) {
      return false;
    }
    std::ranges::fill(std::span(lengths).subspan(count, run),
                      symbol == k_repeat ? lengths.at(count - 1) : 0);
    count += run;
  }
  // A block may use one distance, or none.
  constexpr unsigned k_whole = 1U << k_longest_code;
  const unsigned for_distances = sum_of_shares(std::span(lengths).subspan(literals, distances));
  return lengths.at(k_end_of_block) != 0 &&
         sum_of_shares(std::span(lengths).first(literals)) == k_whole &&
         (for_distances == k_whole || for_distances == k_whole / 2 || for_distances == 0);
}

/// Has a one at each of the first k_bits_at_once places where `bits` go on like a dynamic header:
/// its type, and counts of literals and distances that are not 30 or 31.
constexpr uint64_t may_start_dynamic(uint64_t bits) {
  const uint64_t four_ones = bits & bits >> 1U & bits >> 2U & bits >> 3U;
  return low_bits(~bits >> 1U & bits >> 2U & ~four_ones >> 4U & ~four_ones >> 9U, k_bits_at_once);
}

/// For a place that may_start_dynamic has passed.
inline bool has_complete_codes(std::string_view bytes, uint64_t bit) {
  const uint64_t fields = bits_at(bytes, bit);
  const uint64_t length_bits = 3 * (4 + low_bits(fields >> 13U, 4));
  const uint64_t lengths = low_bits(bits_at(bytes, bit + 17), length_bits);
  return is_complete_header_code(lengths) &&
         spells_two_codes(bytes, bit + 17 + length_bits, header_code(lengths),
                          257 + low_bits(fields >> 3U, 5), 1 + low_bits(fields >> 8U, 5));
}

/// The first bit from `bit` on that starts a dynamic header, or else `end`.
uint64_t find_dynamic_header(std::string_view bytes, uint64_t bit, uint64_t end) {
  for (; bit < end; bit += k_bits_at_once) {
    for (uint64_t places = may_start_dynamic(bits_at(bytes, bit)); places != 0;
         places &= places - 1) {
      const uint64_t place = bit + std::countr_zero(places);
      if (place >= end || has_complete_codes(bytes, place)) {
        return std::min(place, end);
      }
    }
  }
  return end;
}

bool is_length_and_complement(std::string_view bytes, uint64_t at) {
  return (load<uint16_t>(bytes, at) ^ load<uint16_t>(bytes, at + 2)) == 0xFFFF;
}

/// With room for a header after the last byte, in zeros where the stream ends first.
std::string read_with_margin(ByteSource& stream, uint64_t offset, uint64_t count) {
  auto bytes = stream.read(offset, std::min(count + k_header_bytes, stream.size() - offset));
  bytes.resize(count + k_header_bytes);
  return bytes;
}

}  // namespace

std::optional<BlockStart> BlockSearch::next() {
  while (m_bit < m_end * 8) {
    const uint64_t first = m_bit / 8;
    const uint64_t count = std::min(m_end - first, k_search_step_bytes);
    const auto bytes = read_with_margin(m_stream, first, count);
    const uint64_t bit = find_dynamic_header(bytes, m_bit % 8, count * 8);
    for (uint64_t at = 0; at < bit / 8; ++at) {
      // The type's two zeros, or the padding after them, end the byte before the length.
      const bool may_be_stored = is_length_and_complement(bytes, at + 1) &&
                                 static_cast<uint8_t>(bytes[at]) >> 6U == k_stored_type;
      if (const auto start = may_be_stored ? stored_block_at(first + at + 1) : std::nullopt) {
        m_bit = (first + at + 1) * 8;
        return start;
      }
    }
    if (bit < count * 8) {
      m_bit = first * 8 + bit + 1;
      const auto byte = static_cast<uint8_t>(bytes[bit / 8]);
      const auto bit_count = static_cast<uint8_t>((8 - bit % 8) % 8);
      return BlockStart{first + (bit + 7) / 8, static_cast<uint8_t>(byte >> (8U - bit_count)),
                        bit_count};
    }
    m_bit = (first + count) * 8;
  }
  return std::nullopt;
}

/// `byte` is where its length stands. Its three header bits are made up, since padding hides where
/// they were.
std::optional<BlockStart> BlockSearch::stored_block_at(uint64_t byte) {
  if (!within(byte, 4, m_stream.size())) {
    return std::nullopt;
  }
  const auto length = load<uint16_t>(m_stream.read(byte, 2), 0);
  const uint64_t end = byte + 4 + length;
  const bool is_last = end == m_stream.size();
  if (length == 0 || end > m_stream.size() || !(is_last || is_header_at(end))) {
    return std::nullopt;
  }
  return BlockStart{byte, static_cast<uint8_t>(is_last), 3};
}

bool BlockSearch::is_header_at(uint64_t byte) {
  const auto bytes = read_with_margin(m_stream, byte, 1);
  const bool is_stored = static_cast<uint8_t>(bytes[0]) >> 1U == k_stored_type;
  return is_stored ? is_length_and_complement(bytes, 1) : find_dynamic_header(bytes, 0, 1) == 0;
}

}  // namespace whlfit
