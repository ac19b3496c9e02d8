// Inflates from a block in the middle of a stream, without the 32 KiB that came before it.
//
// It does so twice, behind two made-up windows that differ in every byte. Where the two results
// agree, the byte is known. Where they differ, it is a copy of a byte of the real window, and the
// pair of values tells of which, so that it can be filled in once an earlier part has been read.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/inflate.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// A byte, or else `k_first_unknown` and its place in an unknown window.
using BlindByte = uint16_t;
constexpr BlindByte k_first_unknown = 256;

/// The 32 KiB before some place in a stream.
class Window {
 public:
  /// Wholly unknown.
  Window();
  explicit Window(std::vector<BlindByte> bytes) : m_bytes(std::move(bytes)) {}

  /// `byte` may refer to this window. The result may refer to the one that this refers to.
  BlindByte look_up(BlindByte byte) const {
    return byte < k_first_unknown ? byte : m_bytes[byte - k_first_unknown];
  }
  /// Looks each of its bytes up in the window that they refer to.
  void fill_from(const Window& earlier);

 private:
  std::vector<BlindByte> m_bytes;
};

/// What one step of a BlindReader gave.
struct BlindPiece {
  std::string_view first;
  std::string_view second;

  BlindByte at(size_t index) const {
    const auto low = static_cast<uint8_t>(first[index]);
    const unsigned high = low ^ static_cast<uint8_t>(second[index]);
    return static_cast<BlindByte>(high << 8U | low);
  }
  bool is_known(size_t index, size_t count) const {
    return first.substr(index, count) == second.substr(index, count);
  }
};

class BlindReader {
 public:
  /// Takes `stream` up to the byte `end`.
  BlindReader(ByteSource& stream, BlockStart start, uint64_t end);

  /// Inflates the next piece, and returns false where there is none. Throws a corrupt Error where
  /// the data is no deflate stream.
  bool advance();
  /// Lasts until the next step.
  BlindPiece piece() const;
  /// With that piece.
  uint64_t produced() const { return m_produced; }

  /// Once there are no more pieces: whether `end` is where a block ends, or where the stream does.
  bool ended_well() const;
  /// The last bytes that it gave.
  Window last_window() const;

 private:
  ByteSource& m_stream;
  uint64_t m_consumed;
  uint64_t m_end;
  uint64_t m_produced = 0;
  size_t m_piece_size = 0;
  /// Each holds a window, and then the piece.
  std::string m_first_bytes;
  std::string m_second_bytes;
  Inflater m_first;
  std::optional<Inflater> m_second;  ///< Dropped once a whole window is known.
};

}  // namespace whlfit
