#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

struct inflate_state;  // NOLINT(readability-identifier-naming): ISA-L's name.

namespace whlfit {

/// Where a block starts inside a deflate stream, which need not be at a byte's start.
struct BlockStart {
  uint64_t byte = 0;  ///< The first whole byte.
  uint8_t bits = 0;   ///< Those of the block that come before it.
  uint8_t bit_count = 0;
};

/// How far back a deflate stream can refer.
constexpr size_t k_deflate_window = 32768;

/// A raw deflate stream, through ISA-L. A copy is a checkpoint from which inflating can go on.
class Inflater {
 public:
  Inflater();
  /// Goes on from a block, as if `window` had come before it. The input starts at `start.byte`.
  Inflater(BlockStart start, std::string_view window);
  Inflater(const Inflater& other);
  Inflater& operator=(const Inflater& other);
  ~Inflater();

  /// Takes what it can from the front of `input`, and returns how many bytes it wrote.
  size_t inflate(std::string_view& input, std::span<char> output);
  bool finished() const;
  /// Whether all the input so far was whole blocks, but for a piece of the next one's header.
  bool is_between_blocks() const;

 private:
  std::unique_ptr<inflate_state> m_state;
};

uint32_t update_crc32(uint32_t crc, std::string_view bytes);

}  // namespace whlfit
