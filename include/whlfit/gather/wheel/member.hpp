#pragma once

#include "whlfit/base/inflate.hpp"
#include "whlfit/gather/deflate/blind_reader.hpp"
#include "whlfit/gather/deflate/stream_tail.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Unpacks a whole member through libarchive, which knows every compression method and checks the
/// CRC.
std::string unpack_member(ByteSource& archive, const ZipEntry& entry, uint64_t limit);

/// Random access to a member with little memory.
///
/// Going forwards inflates into a window. Going back starts again from the nearest checkpoint,
/// of which there are at most 33 whatever the size. Where only parts are wanted, a byte that is
/// nearer to the member's end comes from its tail, if that can be had.
class MemberSource : public ByteSource {
 public:
  enum class Use : uint8_t { whole, parts };

  MemberSource(ByteSource& archive, const ZipEntry& entry, Use use = Use::whole);

  uint64_t size() const override { return m_entry.size; }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override;

  /// If all of the member shrinks alike.
  uint64_t as_stored(uint64_t inflated_bytes) const;
  /// About how many stored bytes it takes to read a range, with those on the way to it.
  uint64_t cost_of(Extent range) const;
  void require_budget(uint64_t bytes) const override { m_stored.require_budget(bytes); }

  /// Inflates `stored_bytes` that end near `offset`, without what comes before them. So it is not
  /// known where the pieces lie, nor what some of their bytes are.
  void skim(uint64_t offset, uint64_t stored_bytes, const std::function<void(BlindPiece)>& look);

  /// Reads whatever has not been read yet, and throws unless the length and CRC are right. Only
  /// for Use::whole.
  void verify();

 private:
  struct Position {
    Inflater inflater;
    uint64_t consumed = 0;
    uint64_t produced = 0;
  };

  bool is_deflated() const { return m_entry.method == ZipEntry::k_deflated; }
  const Position* checkpoint_before(uint64_t offset) const;
  uint64_t gap_from_front(uint64_t offset) const;
  uint64_t gap_from_tail(uint64_t offset) const;
  void advance(uint64_t wanted);
  size_t inflate_into(std::span<char> output, uint64_t wanted);

  const ZipEntry& m_entry;
  PartSource m_stored;
  Position m_position;
  std::vector<Position> m_checkpoints;
  std::string m_window;  ///< The bytes just before m_position.produced.
  std::optional<StreamTail> m_tail;
  uint64_t m_summed = 0;
  uint32_t m_crc = 0;
};

}  // namespace whlfit
