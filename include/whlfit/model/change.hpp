// What an install does, for showing it before and while it happens.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace whlfit {

/// One package that is added or replaced.
struct Change {
  std::string name;
  std::string from;  ///< Empty for one that is added.
  std::string to;    ///< Empty for one that is removed.
  bool is_dependency = false;
};

using Changes = std::vector<Change>;

/// The parts of an install that may take long.
enum class Phase : uint8_t {
  waiting,
  recovering,
  planning,
  fetching,
  trying,
  stepping_back,
  installing,
  proving,
  undoing
};

}  // namespace whlfit
