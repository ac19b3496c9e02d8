#pragma once

#include "whlfit/model/environment.hpp"

namespace whlfit {

/// Which of a target's facts stand for files that are not at hand.
struct Described {
  bool glibc = false;
  bool python = false;
};

/// Puts answers from the rules and the torch history in front of `target.libraries`: for a
/// described torch with its CUDA libraries, glibc, interpreter or whole system.
void describe_libraries(Environment& target, Described described);

/// Makes `torch` the target's, in place of any that is installed.
Environment with_described_torch(Environment target, Torch torch);

}  // namespace whlfit
