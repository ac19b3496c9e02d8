#include "whlfit/io/cache.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/inflate.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/tree.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr std::chrono::hours k_between_looks_at_size{24};
constexpr std::chrono::seconds k_longest_wait{30};
constexpr size_t k_workspace_name = 32;
constexpr int k_tries_to_hold = 3;

/// An entry, or the folder of a wheel or of a layer.
struct Item {
  std::string path;
  uint64_t used = 0;
  Cache::Contents contents;

  uint64_t bytes() const {
    return contents.wheel_bytes + contents.layer_bytes + contents.entry_bytes;
  }
};

void add_to(Cache::Contents& sum, const Cache::Contents& more) {
  sum.wheels += more.wheels;
  sum.wheel_bytes += more.wheel_bytes;
  sum.layers += more.layers;
  sum.layer_bytes += more.layer_bytes;
  sum.entries += more.entries;
  sum.entry_bytes += more.entry_bytes;
}

bool is_own_file(const std::string& name) {
  return contains(name, ".whl") || contains(name, ".part") || name.starts_with("stage") ||
         name == Cache::k_layer;
}

/// --cache-dir may name a folder that holds the user's own files too.
std::vector<Item> items_in(const std::string& folder) {
  std::vector<Item> items;
  for (const auto& name : folder.empty() ? Strings() : list_folder(folder + "/v1")) {
    const auto path = join_path(folder, "v1/" + name);
    if (const auto status = status_at(path); status && is_sha256(name) && !status->is_folder()) {
      items.push_back({path, status->written, {.entries = 1, .entry_bytes = status->size}});
    }
  }
  for (const auto& name : folder.empty() ? Strings() : list_folder(folder + "/wheels")) {
    const auto path = join_path(folder, "wheels/" + name);
    const auto status = status_at(path);
    if (!status || !status->is_folder() || !is_sha256(name + name) ||
        !std::ranges::all_of(list_folder(path), is_own_file)) {
      continue;
    }
    auto& item = items.emplace_back(Item{path, status->written});
    for (const auto& file : files_under(path)) {
      item.contents.wheels += dir_name(file) == path && file.ends_with(".whl") ? 1 : 0;
      const bool is_layer = base_name(file) == Cache::k_layer;
      item.contents.layers += is_layer ? 1 : 0;
      (is_layer ? item.contents.layer_bytes : item.contents.wheel_bytes) +=
          status_at(file).value_or(FileStatus()).size;
    }
  }
  return items;
}

Descriptor open_folder(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/// Returns whether it is gone.
bool remove_unless_in_use(const Item& item) {
  const auto folder = open_folder(item.path);
  // Some network file systems lock no folders. There its last use must tell.
  const auto is_recent = [&] {
    return std::chrono::nanoseconds(item.used) + k_between_looks_at_size >
           std::chrono::system_clock::now().time_since_epoch();
  };
  if (folder.get() >= 0 && flock(folder.get(), LOCK_EX | LOCK_NB) != 0 &&
      (errno == EWOULDBLOCK || is_recent())) {
    return false;
  }
  remove_tree(item.path);
  return !status_at(item.path);
}

std::string workspace_name(const std::string& key) {
  return "wheels/" + sha256(key).substr(0, k_workspace_name);
}

}  // namespace

Cache::Cache(std::string folder, uint64_t limit) : m_folder(std::move(folder)), m_limit(limit) {
  if (!m_folder.empty()) {
    return;
  }
  if (const auto xdg = read_variable("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    m_folder = join_path(xdg, "whlfit");
  } else if (const auto home = read_variable("HOME"); is_folder(home)) {
    m_folder = join_path(home, ".cache/whlfit");
  }
}

std::string Cache::path_of(const std::string& key) const {
  return join_path(m_folder, "v1/" + sha256(key));
}

std::optional<Cache::Entry> Cache::get(const std::string& key) const {
  const auto stored = m_folder.empty() ? std::nullopt : try_read_file(path_of(key));
  if (!stored) {
    return std::nullopt;
  }
  const auto [header, content] = cut(*stored, "\n");
  const auto [checksum, written] = cut(header, " ");
  if (to_number(checksum) != update_crc32(0, content)) {
    return std::nullopt;
  }
  // An entry from the future, after a clock was set back, is as old as it is ahead.
  const auto age = std::time(nullptr) -
                   static_cast<std::time_t>(to_number(written).value_or(0) % (uint64_t{1} << 40U));
  return Entry{std::string(content), std::chrono::seconds(std::abs(age))};
}

void Cache::put(const std::string& key, const std::string& content) const {
  if (m_folder.empty() || has_secret(content) || !make_folders(dir_name(path_of(key)))) {
    drop(key);
    return;
  }
  try {
    write_file(path_of(key),
               fmt::format("{} {}\n{}", update_crc32(0, content), std::time(nullptr), content));
  } catch (const Error&) {
    return;
  }
  const std::string stamp = "last look at the size";
  if (const auto last = get(stamp); !last || last->age > k_between_looks_at_size) {
    if (key != stamp) {
      shrink_to(m_limit);
      put(stamp, "");
    }
  }
}

void Cache::drop(const std::string& key) const {
  if (!m_folder.empty()) {
    unlink(path_of(key).c_str());
  }
}

Descriptor Cache::lock(const std::string& name) const {
  if (m_folder.empty() || !make_folders(m_folder)) {
    return Descriptor();
  }
  Descriptor file(open(join_path(m_folder, name + ".lock").c_str(),
                       O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  // Its holder may be suspended. Going on without it only costs a request.
  const auto end = std::chrono::steady_clock::now() + k_longest_wait;
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return file;
}

Cache::Contents Cache::contents() const {
  Contents all;
  for (const auto& item : items_in(m_folder)) {
    add_to(all, item.contents);
  }
  return all;
}

Cache::Contents Cache::shrink_to(uint64_t bytes) const {
  auto items = items_in(m_folder);
  // Listings and facts are small, and serve --offline, so they go last.
  std::ranges::sort(items, {},
                    [](const Item& item) { return std::pair(item.contents.entries, item.used); });
  uint64_t left = 0;
  for (const auto& item : items) {
    left += item.bytes();
  }
  Contents removed;
  for (const auto& item : items) {
    if ((left > bytes || item.bytes() == 0) && remove_unless_in_use(item)) {
      left -= item.bytes();
      add_to(removed, item.contents);
    }
  }
  return removed;
}

bool Cache::hold(const std::string& folder) const {
  const std::scoped_lock lock(m_held->mutex);
  for (int tries = 0; tries < k_tries_to_hold && !m_held->folders.contains(folder); ++tries) {
    auto opened = make_folders(folder) ? open_folder(folder) : Descriptor();
    flock(opened.get(), LOCK_SH);
    // Another process may have removed it before the lock was taken.
    if (struct stat status{}; fstat(opened.get(), &status) == 0 && status.st_nlink > 0 &&
                              access(folder.c_str(), W_OK) == 0) {
      futimens(opened.get(), nullptr);
      m_held->folders.emplace(folder, std::move(opened));
    }
  }
  return m_held->folders.contains(folder);
}

std::string Cache::kept_file(const std::string& key, const std::string& name) const {
  const auto folder = join_path(m_folder, workspace_name(key));
  const auto path = join_path(folder, name);
  return !m_folder.empty() && is_file(path) && hold(folder) ? path : "";
}

std::string Cache::workspace(const std::string& key) const {
  const auto name = workspace_name(key);
  if (auto folder = join_path(m_folder, name); !m_folder.empty() && hold(folder)) {
    return absolute_path(folder);
  }

  const auto temporary = read_variable("TMPDIR");
  const auto own =
      join_path(temporary.empty() ? "/tmp" : temporary, fmt::format("whlfit-{}", geteuid()));
  mkdir(own.c_str(), 0700);
  // Another user could have made that folder first, to swap a wheel in it.
  struct stat status{};
  if (lstat(own.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      !make_folders(join_path(own, name))) {
    throw Error(Error::Kind::system, "there is no folder to download into",
                "Name a writable one with --cache-dir.");
  }
  return absolute_path(join_path(own, name));
}

}  // namespace whlfit
