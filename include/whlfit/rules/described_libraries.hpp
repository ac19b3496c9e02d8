// Libraries for an environment that is only described. The loader model opens these as it would
// real files, so a described target is judged by the same steps as one at hand.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// Which of a target's facts stand for files that are not at hand.
struct Described {
  bool glibc = false;
  bool python = false;
};

/// Puts answers from the rules and the torch history in front of `target.libraries`: for a
/// described torch with its CUDA libraries, glibc, interpreter or whole system.
void describe_libraries(Environment& target, Described described, const Knowledge& rules);

/// Makes `torch` the target's, in place of any that is installed.
Environment with_described_torch(Environment target, Torch torch, Origin origin,
                                 const Knowledge& rules);

}  // namespace whlfit
