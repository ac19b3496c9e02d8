#include "whlfit/gather/wheel/archive.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/parallel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_connections = 8;
constexpr size_t k_large_at_once = 6;
/// Fetching a gap of this size takes less time than another request.
constexpr uint64_t k_widest_gap = 64 * k_kib;
constexpr uint64_t k_largest_remote_batch = k_mib;
constexpr uint64_t k_largest_local_batch = 128 * k_kib;
/// Holds the tables at the start of most libraries.
constexpr uint64_t k_usual_head = 128 * k_kib;

/// One large member, or small ones that lie close together.
struct Batch {
  Extent range;
  std::vector<const ZipEntry*> entries;

  bool is_large() const { return entries[0]->stored_size > k_tiny; }
};

std::vector<Batch> in_batches(const std::vector<const ZipEntry*>& entries, uint64_t largest) {
  std::vector<Batch> batches;
  for (const auto* entry : entries) {
    const bool joins = !batches.empty() && !batches.back().is_large() &&
                       entry->stored_size <= k_tiny &&
                       entry->offset - batches.back().range.end() <= k_widest_gap &&
                       entry->end - batches.back().range.offset <= largest;
    auto& batch = joins ? batches.back() : batches.emplace_back(Extent{entry->offset});
    batch.range.size = entry->end - batch.range.offset;
    batch.entries.push_back(entry);
  }
  return batches;
}

/// A large member takes some megabytes while it is read, so all wheels share a few turns.
/// libstdc++'s own semaphore can lose a wake-up (GCC bug 104928).
std::shared_ptr<void> wait_for_turn() {
  static std::mutex mutex;
  static std::condition_variable one_ended;
  static size_t taken = 0;
  std::unique_lock lock(mutex);
  one_ended.wait(lock, [] { return taken < k_large_at_once; });
  ++taken;
  lock.unlock();
  return {&taken, [](void*) {
            const std::scoped_lock ending(mutex);
            --taken;
            one_ended.notify_one();
          }};
}

}  // namespace

void with_member(ByteSource& archive, const ZipEntry& entry, const MemberWork& work) {
  try {
    work(archive, entry);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::corrupt) {
      throw;
    }
    fail_corrupt(fmt::format("{} is damaged: {}", entry.name, error.what()));
  }
}

bool within_budget(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::too_large) {
      throw;
    }
    return false;
  }
}

void each_member(WheelArchive& archive, const std::vector<const ZipEntry*>& entries,
                 const MemberWork& work) {
  auto batches =
      in_batches(entries, archive.is_remote ? k_largest_remote_batch : k_largest_local_batch);
  std::ranges::stable_sort(batches, std::greater(),
                           [](const Batch& batch) { return batch.range.size; });
  const size_t threads = archive.is_remote ? k_connections : worker_count();
  parallel_for(batches.size(), threads, [&](size_t index) {
    const auto& batch = batches[index];
    const auto turn = batch.is_large() && archive.is_remote ? wait_for_turn() : nullptr;
    const auto own = archive.open_again();
    // A refusal is for each member to meet, or those that were read would be lost with it.
    within_budget([&] {
      own->prefetch(
          {batch.range.offset,
           std::min(batch.range.size, batch.is_large() ? k_usual_head : k_largest_remote_batch)});
    });
    for (const auto* entry : batch.entries) {
      with_member(*own, *entry, work);
    }
  });
}

}  // namespace whlfit
