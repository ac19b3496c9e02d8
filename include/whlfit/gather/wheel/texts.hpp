// From the text files in a wheel to facts about it. Each function throws a corrupt Error for a
// damaged member and passes on what the source throws. It then leaves no fact half made.

#pragma once

#include "whlfit/gather/wheel/archive.hpp"
#include "whlfit/model/wheel_facts.hpp"

#include <set>
#include <string>

namespace whlfit {

/// METADATA, WHEEL, and what an installer would refuse in the layout.
void read_metadata(WheelArchive& archive, WheelFacts& facts);

/// Searches the package's Python code for these libraries.
void read_mentions(WheelArchive& archive, WheelFacts& facts,
                   const std::set<std::string>& libraries);

}  // namespace whlfit
