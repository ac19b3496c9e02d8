#include "whlfit/base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

namespace whlfit {

void parallel_for(size_t count, size_t most_threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  const auto worker = [&] {
    for (size_t index = 0; (index = next++) < count;) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (size_t i = 1; i < std::min(count, most_threads); ++i) {
      try {
        threads.emplace_back(worker);
      } catch (const std::system_error&) {
        break;  // Under a process limit, fewer threads do the same work.
      }
    }
    worker();
  }
  for (const auto& failure : failures) {
    if (failure) {
      std::rethrow_exception(failure);
    }
  }
}

size_t worker_count() {
  static const size_t count = [] {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::clamp(CPU_COUNT(&cores), 1, 4)
                                                           : 1;
  }();
  return count;
}

}  // namespace whlfit
