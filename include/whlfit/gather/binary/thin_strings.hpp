// Copies a string table that is too large to hold, such as TensorFlow's 77 MB.
//
// Nearly all of it is the names of exports, of which only hashes are kept. Each is hashed as it
// passes, and its pages go back to the system, so the other names stay at their offsets.

#pragma once

#include "whlfit/base/bytes.hpp"

#include <cstdint>
#include <string_view>
#include <vector>

namespace whlfit {

/// Appends the table at `strings` to `bytes`, which must have room for it. Afterwards only the
/// names that start at the offsets in `kept` can be read there. Returns the hash of each exported
/// symbol's name, by its index in `symbols`.
std::vector<uint64_t> copy_thinly(ByteSource& source, Extent strings, std::string_view symbols,
                                  std::vector<uint64_t> kept, std::vector<uint8_t>& bytes);

}  // namespace whlfit
