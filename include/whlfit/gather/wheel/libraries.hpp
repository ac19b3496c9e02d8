// From the ELF files or DLLs in a wheel to facts about them.
//
// A small one is read whole. Of a large one, the two ends give all that the loader looks at. Its
// GPU code and its strings are read as far as that is cheap, and further when the judge asks.
// Each function throws a corrupt Error for a damaged member, and passes on what the source throws
// unless that is a too_large Error: what would take a large download is left unread.

#pragma once

#include "whlfit/gather/wheel/archive.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <cstdint>
#include <vector>

namespace whlfit {

enum class Thoroughness : uint8_t {
  libraries,     ///< The members that are named as libraries, and any that those need.
  programs_too,  ///< Any member that may be an ELF file.
  every_byte,    ///< Checks each CRC too.
};

/// By the zip directory alone.
bool holds_programs(const WheelArchive& archive);

/// Sorted by path.
std::vector<Binary> read_binaries(WheelArchive& archive, Thoroughness thoroughness);

/// The members that are named like compiled modules, and are not among `binaries`.
Strings false_modules(const WheelArchive& archive, const std::vector<Binary>& binaries);

/// Reads more of the libraries that `request` names, and returns the part of it that no further
/// reading would help. Where it throws, `binaries` is as it was.
ReadRequest read_further(WheelArchive& archive, std::vector<Binary>& binaries,
                         const ReadRequest& request);

}  // namespace whlfit
