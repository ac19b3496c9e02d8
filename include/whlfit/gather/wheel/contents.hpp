// From the members of a wheel to facts about it. Each function throws a corrupt Error for a damaged
// member and passes on what the source throws. It then leaves no fact half made.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

/// A wheel up to this size is read to its last byte, since that costs next to nothing.
constexpr uint64_t k_tiny_wheel = 512 * k_kib;

/// An open wheel, on disk or on a server.
struct WheelArchive {
  std::unique_ptr<ByteSource> source;
  std::vector<ZipEntry> entries;
  std::string path;                ///< Empty for a remote one. Each thread opens a local one anew.
  bool is_large_download = false;  ///< Only a small share of it may be fetched.
};

enum class Thoroughness : uint8_t { heads, every_byte };

/// METADATA, WHEEL, and what an installer would refuse in the layout.
void read_metadata(WheelArchive& archive, WheelFacts& facts);

/// `heads` reads small libraries whole and the start of large ones. `every_byte` checks each CRC
/// too.
std::vector<Binary> read_binaries(WheelArchive& archive, Thoroughness thoroughness);

/// Replaces these libraries by what a whole read gives, where that takes no large download.
void read_whole(WheelArchive& archive, std::vector<Binary>& binaries,
                const std::set<std::string>& paths);

/// Searches the package's Python code for these libraries, where that takes no large download.
void read_mentions(WheelArchive& archive, WheelFacts& facts,
                   const std::set<std::string>& libraries);

}  // namespace whlfit
