// Finds where a block starts in the middle of a deflate stream (RFC 1951), which has no index.
//
// A dynamic block opens with three Huffman codes. Other bits very rarely spell three complete ones.
// A stored block opens with a length and its complement, which is easier to meet by chance, so the
// block after it must be recognised too. A fixed block has nothing to know it by.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/inflate.hpp"

#include <cstdint>
#include <optional>

namespace whlfit {

class BlockSearch {
 public:
  /// Looks in `range` of `stream`, which must last as long as the search.
  BlockSearch(ByteSource& stream, Extent range)
      : m_stream(stream), m_bit(range.offset * 8), m_end(range.end()) {}

  /// The next likely start. A stream that is stored inside this one has such places too, so only
  /// inflating from it shows that it is real.
  std::optional<BlockStart> next();

 private:
  std::optional<BlockStart> stored_block_at(uint64_t byte);
  bool is_header_at(uint64_t byte);

  ByteSource& m_stream;
  uint64_t m_bit;
  uint64_t m_end;
};

}  // namespace whlfit
