#pragma once

#include <LIEF/logging.hpp>

#include <mutex>

namespace whlfit {

/// Hold it while LIEF parses, since LIEF does not promise that parsers can run side by side.
inline std::unique_lock<std::mutex> lock_lief() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  LIEF::logging::disable();
  return lock;
}

}  // namespace whlfit
