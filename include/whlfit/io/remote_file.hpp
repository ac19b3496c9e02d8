// Parts of a wheel on a web server. Judging one takes a few small ranges, not a download.

#pragma once

#include "whlfit/io/http.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

/// A file on a web server, read by absolute ranges: the big hosts refuse suffix ranges.
/// It fetches all of a small file if asked to, and at most 2% of a large one.
class RemoteFile : public ByteSource {
 public:
  RemoteFile(Http& http, std::string url);

  uint64_t size() const override { return m_size; }
  std::string_view chunk(uint64_t offset, uint64_t wanted) override;

  /// Changes when the file does; empty where the server gives no means to tell.
  const std::string& validator() const { return m_validator; }
  bool is_small() const;

 private:
  void fetch(uint64_t offset, uint64_t count);

  Http& m_http;
  std::string m_url;
  std::string m_redirected;
  std::string m_validator;
  uint64_t m_size = 0;
  uint64_t m_fetched = 0;
  std::map<uint64_t, std::string> m_pieces;
};

/// The first byte and the total size in a Content-Range header.
std::optional<std::pair<uint64_t, uint64_t>> content_range(const Response& response);
/// A strong ETag, or else the time of the last change.
std::string validator_of(const Response& response);

}  // namespace whlfit
