#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace whlfit {

struct ZipEntry {
  std::string name;
  uint16_t method = 0;
  uint32_t crc = 0;
  uint64_t stored_size = 0;
  uint64_t size = 0;
  uint64_t offset = 0;  ///< Of its local header.
  uint64_t end = 0;     ///< Where the next member, or the directory, starts.
  bool is_executable = false;

  static constexpr uint16_t k_stored = 0;
  static constexpr uint16_t k_deflated = 8;
};

struct ZipDirectory {
  std::vector<ZipEntry> files;  ///< In the order of their offsets.
  Strings folders;              ///< Those with an entry of their own, each ending in a slash.
};

/// From the central directory alone: libarchive would visit every member, and gives no offsets.
///
/// Throws for anything that an installer should not be given, and says what the file is instead.
ZipDirectory read_zip_directory(ByteSource& archive);

}  // namespace whlfit
