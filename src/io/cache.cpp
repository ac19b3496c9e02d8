#include "whlfit/io/cache.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/inflate.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/io/file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <utility>

namespace whlfit {

Cache::Cache(std::string folder) : m_folder(std::move(folder)) {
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
  // An entry from the future, after a clock was set back, counts as old.
  const auto age = std::time(nullptr) -
                   static_cast<std::time_t>(to_number(written).value_or(0) % (uint64_t{1} << 40U));
  return Entry{std::string(content), std::chrono::seconds(std::abs(age))};
}

void Cache::put(const std::string& key, const std::string& content) const {
  if (m_folder.empty() || !make_folders(dir_name(path_of(key)))) {
    return;
  }
  try {
    write_file(path_of(key),
               fmt::format("{} {}\n{}", update_crc32(0, content), std::time(nullptr), content));
  } catch (const Error&) {
    return;
  }
}

std::string Cache::workspace(const std::string& key) const {
  const auto name = "wheels/" + sha256(key).substr(0, 32);
  if (auto folder = join_path(m_folder, name);
      !m_folder.empty() && make_folders(folder) && access(folder.c_str(), W_OK) == 0) {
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
