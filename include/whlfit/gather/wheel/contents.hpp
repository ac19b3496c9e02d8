// From the members of a wheel to facts about it.

#pragma once

#include "whlfit/gather/wheel/zip_directory.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

/// An open wheel, on disk or on a server.
struct WheelArchive {
  std::unique_ptr<ByteSource> source;
  std::vector<ZipEntry> entries;
  std::string path;  ///< Empty for a remote one. Each thread opens a local one anew.
};

void read_metadata(WheelArchive& archive, WheelFacts& facts);

/// Reads small libraries whole and large ones by their heads; with `full`, every member to its CRC.
void read_binaries(WheelArchive& archive, WheelFacts& facts, bool full);
/// Replaces the facts about these libraries by those from a whole read.
void read_on(WheelArchive& archive, WheelFacts& facts, const std::set<std::string>& paths);

/// Searches the package's Python code for the names of these libraries.
void read_mentions(WheelArchive& archive, WheelFacts& facts, const std::set<std::string>& paths);
/// The same for one source file, wherever it came from.
void note_mentions(std::string_view python_source, const std::set<std::string>& paths,
                   std::vector<Binary>& binaries);

}  // namespace whlfit
