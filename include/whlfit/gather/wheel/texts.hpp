// From the text files in a wheel to facts about it. Each function throws a corrupt Error for a
// damaged member and passes on what the source throws. It then leaves no fact half made.

#pragma once

#include "whlfit/gather/wheel/archive.hpp"
#include "whlfit/model/python_code.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// METADATA, WHEEL, and what an installer would refuse in the layout.
void read_metadata(WheelArchive& archive, WheelFacts& facts);

/// The binaries must have been read.
PythonCode read_python_code(WheelArchive& archive, const WheelFacts& facts, const Knowledge& rules);

/// Empty for all but a tiny wheel on a server. The binaries must have been read.
Borrowings read_borrowings(WheelArchive& archive, const WheelFacts& facts, const Knowledge& rules);

}  // namespace whlfit
