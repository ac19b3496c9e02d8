#pragma once

#include "whlfit/base/inflate.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// Unpacks a whole member through libarchive, which knows every compression method and checks the
/// CRC.
std::string unpack_member(ByteSource& archive, const ZipEntry& entry, uint64_t limit);

/// Random access to a member with a small, fixed amount of memory.
///
/// Going forwards inflates into a window. Going back starts again from the nearest checkpoint,
/// of which there are at most 33 whatever the size.
class MemberSource : public ByteSource {
 public:
  /// Summing the bytes is a tenth of the work, so it is left out for a sample.
  enum class Use : uint8_t { may_verify, sample };

  MemberSource(ByteSource& archive, const ZipEntry& entry, Use use = Use::may_verify);

  uint64_t size() const override { return m_entry.size; }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override;

  /// Reads whatever has not been read yet, and throws unless the length and CRC are right. Not
  /// for a sample.
  void verify();

 private:
  struct Position {
    Inflater inflater;
    uint64_t consumed = 0;
    uint64_t produced = 0;
  };

  void advance(uint64_t wanted);
  size_t inflate_into(std::span<char> output);

  ByteSource& m_archive;
  const ZipEntry& m_entry;
  uint64_t m_data_offset = 0;
  Position m_position;
  std::vector<Position> m_checkpoints;
  std::string m_window;  ///< The bytes just before m_position.produced.
  uint64_t m_summed = 0;
  uint32_t m_crc = 0;
};

}  // namespace whlfit
