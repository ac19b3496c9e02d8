// What an archive of sources says of itself. Nothing in it is run.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/package_set.hpp"

namespace whlfit {

/// Fetches it, and remembers the answer. What cannot be fetched or read is unknown.
SourceFacts read_sdist(Network& network, const ListedFile& file);

/// Reads requires.txt, where a section such as `[extra:marker]` holds for the lines under it.
Strings lines_of_egg(const std::string& text);

}  // namespace whlfit
