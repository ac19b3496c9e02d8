#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace whlfit {

/// For what is large and needed until the end: the kernel frees it faster than its destructors do.
/// Only for the main thread.
inline void keep_until_exit(std::shared_ptr<const void> thing) {
  static auto* const kept = new std::vector<std::shared_ptr<const void>>();
  kept->push_back(std::move(thing));
}

}  // namespace whlfit
