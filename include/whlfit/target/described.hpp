#pragma once

#include "whlfit/model/target.hpp"

namespace whlfit {

/// Which of a target's facts stand for files that are not at hand.
struct Described {
  bool glibc = false;
  bool python = false;
};

/// Puts answers from the rules and the torch history in front of `target.libraries`: for a
/// described torch with its CUDA libraries, glibc, interpreter or whole system.
void describe_libraries(Target& target, Described described);

/// Makes `torch` the target's, in place of any that is installed.
Target with_described_torch(Target target, Torch torch);

}  // namespace whlfit
