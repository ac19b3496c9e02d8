#include "whlfit/io/remote_file.hpp"

#include "whlfit/base/url.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr uint64_t k_small_file = 32 * k_mib;
constexpr uint64_t k_least_budget = k_mib;
constexpr uint64_t k_least_piece = 32 * k_kib;
constexpr uint64_t k_first_piece = 512;

[[noreturn]] void fail_too_large(const std::string& message) {
  throw Error(Error::Kind::too_large, message, "Pass --full to download all of it.");
}

}  // namespace

std::optional<std::pair<uint64_t, uint64_t>> content_range(const Response& response) {
  const auto header = response.header("content-range");
  const auto first = to_number(cut(cut(header, "bytes ").second, "-").first);
  const auto total = to_number(cut(header, "/").second);
  return first && total && *first < *total ? std::optional(std::pair{*first, *total})
                                           : std::nullopt;
}

std::string validator_of(const Response& response) {
  const auto tag = response.header("etag");
  return tag.empty() || tag.starts_with("W/") ? response.header("last-modified") : tag;
}

RemoteFile::RemoteFile(Http& http, std::string url) : m_http(http), m_url(std::move(url)) {
  fetch(0, k_first_piece);
}

bool RemoteFile::is_small() const {
  return m_size <= k_small_file;
}

std::string_view RemoteFile::chunk(uint64_t offset, uint64_t wanted) {
  auto next = m_pieces.upper_bound(offset);
  if (next != m_pieces.begin()) {
    if (const auto& [start, bytes] = *std::prev(next); offset - start < bytes.size()) {
      return std::string_view(bytes).substr(offset - start);
    }
  }

  const uint64_t budget = is_small() ? m_size : std::max(m_size / 50, k_least_budget);
  if (m_fetched >= budget) {
    fail_too_large(fmt::format("reading on in {} would take a large download", shown_url(m_url)));
  }
  const uint64_t gap = (next == m_pieces.end() ? m_size : next->first) - offset;
  fetch(offset, std::min({std::max(wanted, k_least_piece), gap, budget - m_fetched}));
  return chunk(offset, wanted);
}

void RemoteFile::fetch(uint64_t offset, uint64_t count) {
  std::string bytes;
  bool too_large = false;
  Request request{m_redirected.empty() ? m_url : m_redirected,
                  {fmt::format("Range: bytes={}-{}", offset, offset + count - 1)}};
  request.sink = [&](const Response& response, std::string_view piece) {
    bytes += piece;
    // A 200 means that the server ignores ranges and the whole file is coming.
    too_large = response.status == 206
                    ? bytes.size() > count
                    : std::max<uint64_t>(to_number(response.header("content-length")).value_or(0),
                                         bytes.size()) > k_small_file;
    return !too_large;
  };
  Response response;
  for (int attempt = 0;; ++attempt) {
    try {
      bytes.clear();
      response = m_http.get(request);
    } catch (const Error&) {
      if (bytes.empty() || attempt == 2) {
        throw;
      }
      continue;
    }
    // A signed link expires with 401, 403 or 618, and the first address gives a new one.
    if (response.status / 100 == 2 || request.url == m_url) {
      break;
    }
    request.url = m_url;
  }
  if (response.status == 416 && m_pieces.empty()) {
    return;  // An empty file.
  }
  if (response.status != 200 && response.status != 206) {
    fail_status(m_url, response);
  }
  if (too_large && !m_pieces.empty()) {
    fail_network(fmt::format("{} stopped serving parts of the file", host_of(m_url)));
  }
  if (too_large) {
    fail_too_large(fmt::format("{} does not serve parts of a file", host_of(m_url)));
  }

  const auto range = response.status == 206 ? content_range(response)
                                            : std::pair{uint64_t{0}, uint64_t{bytes.size()}};
  if (!range || (response.status == 206 && (range->first != offset || bytes.empty()))) {
    fail_network(fmt::format("{} sent other bytes than were asked for", host_of(m_url)));
  }
  if (!m_pieces.empty() && (range->second != m_size || validator_of(response) != m_validator)) {
    fail_network(fmt::format("{} changed while it was being read", shown_url(m_url)));
  }
  m_redirected = response.url;
  m_validator = validator_of(response);
  m_size = range->second;
  m_fetched += bytes.size();
  if (response.status == 200) {
    m_pieces.clear();
  }
  m_pieces[range->first] = std::move(bytes);
}

}  // namespace whlfit
