#include "whlfit/io/download.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/lock.hpp"
#include "whlfit/io/remote_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr int k_attempts_without_progress = 3;
constexpr int k_most_attempts = 100;
constexpr uint64_t k_largest_file = 32 * k_gib;

/// Holds the URL and validator of a partial file, since one name can stand for several builds.
std::string note_path(const std::string& partial) {
  return partial + ".from";
}

}  // namespace

Download::Download(Network& network, const std::string& url, std::string sha256,
                   const std::string& folder, const std::string& name)
    : m_cache(folder.empty() ? &network.cache : nullptr),
      m_sha256(std::move(sha256)),
      m_destination(join_path(
          folder.empty() ? network.cache.workspace(
                               m_sha256.empty() ? std::string(cut(url, "?").first) : m_sha256)
                         : folder,
          name)),
      m_path(m_destination) {
  const auto is_there = [&] {
    return !m_sha256.empty() && is_file(m_destination) && sha256_of_file(m_destination) == m_sha256;
  };
  if (is_there()) {
    return;
  }
  m_path = join_path(dir_name(m_destination), fmt::format(".{}.part", base_name(m_destination)));
  lock();
  try {
    const auto kept =
        folder.empty() || m_sha256.empty() ? "" : network.cache.kept_file(m_sha256, name);
    const bool has_old_bytes = size() > 0 || !kept.empty();
    const auto wrong = [&](const std::string& actual) {
      return !m_sha256.empty() && actual != m_sha256;
    };
    fetch(network, kept.empty() ? url : kept);
    auto actual = finish_hash();
    if (has_old_bytes && wrong(actual)) {
      restart();
      fetch(network, url);
      actual = finish_hash();
    }
    if (wrong(actual)) {
      fail_wrong_hash(shown_url(url), actual, m_sha256);
    }
    m_sha256 = actual;
  } catch (const Error& error) {
    if (!error.is_from_fetching() || size() == 0) {
      discard();
    }
    throw;
  }
}

void Download::lock() {
  for (;;) {
    m_file = Descriptor(
        open(m_path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666));
    if (m_file.get() < 0) {
      fail_errno(Error::Kind::system, "cannot write " + m_destination);
    }
    flock(m_file.get(), LOCK_EX);
    if (is_still_at(m_file, m_path)) {
      return;
    }
  }
}

uint64_t Download::size() const {
  return static_cast<uint64_t>(lseek(m_file.get(), 0, SEEK_END));
}

void Download::restart() {
  m_hash.emplace();
  // ext4 starts to write a truncated file out as it is closed, which takes a second a gigabyte.
  if (size() > 0 && ftruncate(m_file.get(), 0) != 0) {
    fail_errno(Error::Kind::system, "cannot write " + m_destination);
  }
}

void Download::add(std::string_view bytes) {
  if (!write_all(m_file.get(), bytes)) {
    fail_errno(Error::Kind::system, "cannot write " + m_destination);
  }
  if (m_hash) {
    m_hash->add(bytes);
  }
}

std::string Download::finish_hash() {
  return m_hash ? m_hash->finish() : sha256_of_file(m_path);
}

void Download::copy(const std::string& source) {
  restart();
  stream_file(source, [&](std::string_view piece) { add(piece); });
}

void Download::fetch(Network& network, const std::string& url) {
  if (const auto source = network.http.mirrored(url); !is_http(source)) {
    copy(local_path(source));
    return;
  }
  for (int attempt = 0, fruitless = 0;; ++attempt) {
    const uint64_t before = size();
    try {
      if (fetch_rest(network, url)) {
        return;
      }
      fail_network(fmt::format("{} does not send the whole file", host_of(url)));
    } catch (const Error& error) {
      fruitless = size() > before ? 0 : fruitless + 1;
      if (!error.is_from_fetching() || fruitless == k_attempts_without_progress ||
          attempt == k_most_attempts) {
        throw;
      }
    }
  }
}

bool Download::fetch_rest(Network& network, const std::string& url) {
  const auto identity = whlfit::sha256(url + m_sha256);
  const auto note = try_read_file(note_path(m_path)).value_or("");
  const auto [noted, validator] = cut(note, "\n");
  // Without a hash or a validator, nothing shows that the rest belongs to the same file.
  if (noted != identity || (validator.empty() && m_sha256.empty())) {
    restart();
  }

  uint64_t have = size();
  uint64_t total = 0;
  bool started = false;
  Request request{url};
  if (have > 0) {
    request.headers.push_back(fmt::format("Range: bytes={}-", have));
  }
  if (have > 0 && !validator.empty()) {
    request.headers.push_back(fmt::format("If-Range: {}", validator));
  }
  request.sink = [&](const Response& response, std::string_view piece) {
    if (!std::exchange(started, true)) {
      const auto range = content_range(response);
      if (response.status != 206 || have == 0) {
        require_no_web_page(url, response, piece);
      }
      if (response.status != 206 || !range || range->first != have) {
        restart();
        have = 0;
        if (response.status == 206) {
          fail_network(fmt::format("{} sent other bytes than were asked for", host_of(url)));
        }
      }
      total = response.status == 206 && range
                  ? range->second
                  : to_number(response.header("content-length")).value_or(0);
      write_file(note_path(m_path), identity + "\n" + validator_of(response));
    }
    have += piece.size();
    if (std::max(have, total) > k_largest_file) {
      fail_corrupt(fmt::format("{} is larger than the limit of {} GiB", shown_url(url),
                               k_largest_file / k_gib));
    }
    add(piece);
    if (network.progress) {
      network.progress(std::string(base_name(m_destination)), have, total);
    }
    return true;
  };
  const auto response = network.http.get(request);
  if (response.status == 416) {
    if (response.header("content-range") == fmt::format("bytes */{}", have)) {
      return true;
    }
    restart();
    return false;
  }
  if (response.status / 100 != 2) {
    fail_status(url, response);
  }
  return have >= total;
}

void Download::flush() const {
  if (m_path != m_destination && fsync(m_file.get()) != 0) {
    fail_errno(Error::Kind::system, "cannot write " + m_destination);
  }
}

void Download::commit() {
  if (m_path == m_destination) {
    return;
  }
  unlink(note_path(m_path).c_str());
  if (m_cache != nullptr) {
    m_destination = join_path(m_cache->workspace(m_sha256), base_name(m_destination));
  }
  if (std::rename(m_path.c_str(), m_destination.c_str()) != 0) {
    fail_errno(Error::Kind::system, "cannot write " + m_destination);
  }
  m_path = m_destination;
  m_file = Descriptor();
  if (m_cache != nullptr) {
    m_cache->shrink_to(m_cache->limit());
  }
}

void Download::discard() {
  if (m_path == m_destination) {
    return;
  }
  unlink(note_path(m_path).c_str());
  unlink(m_path.c_str());
}

}  // namespace whlfit
