// The end of a deflate stream, without its start.
//
// The tail is a row of stretches, each from one block's start to that of the next stretch. The last
// must inflate to the stream's very end, and each earlier one must end where the next begins, which
// shows that their starts are real. The stream's inflated size then gives each byte its place.
//
// Only a stretch's length and last window are kept. A byte that is asked for is inflated again from
// its stretch's start. If it is a copy from before there, the earlier windows are followed back,
// and stretches are added until one has its value. No byte is ever guessed.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/deflate/blind_reader.hpp"

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

/// A place in a stream, in its stored and in its inflated bytes.
struct StreamPlace {
  uint64_t stored = 0;
  uint64_t inflated = 0;
};

class StreamTail {
 public:
  /// `size` is that of the inflated stream.
  StreamTail(ByteSource& stream, uint64_t size) : m_stream(stream), m_size(size) {}

  /// As ByteSource::chunk, but empty where the tail would have to start before `earliest`, or no
  /// block is found to start it from. Passes on what the stream throws.
  std::string_view chunk(uint64_t offset, uint64_t wanted, uint64_t earliest);

  /// How far back it reaches so far.
  StreamPlace start() const;
  /// Whether it can reach further.
  bool can_grow() const { return !m_is_stuck; }

 private:
  struct Stretch {
    BlockStart start;
    uint64_t offset = 0;  ///< Of its first inflated byte.
    Window last_window;   ///< Refers to the window before `start`.
  };

  bool grow(uint64_t towards);
  std::optional<Stretch> stretch_from(BlockStart from);
  void move_to(uint64_t offset);

  ByteSource& m_stream;
  uint64_t m_size;
  std::deque<Stretch> m_stretches;
  bool m_is_stuck = false;

  std::optional<BlindReader> m_reader;
  uint64_t m_reader_offset = 0;
  Window m_window;  ///< The one before the reader's start. Refers to the one before the tail.
  std::string m_filled;
};

}  // namespace whlfit
