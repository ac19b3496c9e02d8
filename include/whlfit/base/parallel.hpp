#pragma once

#include <functional>

namespace whlfit {

/// Calls `work(0)` to `work(count - 1)` on up to `most_threads` threads, in that order of starting.
/// If any throws, the rest are not started and the lowest one's exception is thrown here.
void parallel_for(size_t count, size_t most_threads, const std::function<void(size_t)>& work);

/// The cores that this process may use, capped to keep memory small.
size_t worker_count();

}  // namespace whlfit
