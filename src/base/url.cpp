#include "whlfit/base/url.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/io/file.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

namespace whlfit {

bool is_http(std::string_view location) {
  const auto start = lower(location.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

std::string origin_of(std::string_view url) {
  const auto [scheme, rest] = cut(url, "://");
  const auto authority = rest.substr(0, rest.find_first_of("/?#"));
  return lower(
      std::string(scheme).append("://").append(authority.substr(authority.rfind('@') + 1)));
}

std::string host_of(std::string_view url) {
  return std::string(cut(origin_of(url), "://").second);
}

std::string without_credentials(std::string_view text) {
  std::string result;
  for (size_t at = 0; (at = text.find("://")) != std::string_view::npos;) {
    result += text.substr(0, at + 3);
    text.remove_prefix(at + 3);
    text.remove_prefix(text.substr(0, text.find_first_of("/ \n")).rfind('@') + 1);
  }
  return result.append(text);
}

std::string shown_url(std::string_view url) {
  return without_credentials(url.substr(0, is_http(url) ? url.find_first_of("?#") : url.size()));
}

std::string resolve_link(const std::string& base, const std::string& link) {
  if (is_http(link)) {
    return replace_all(link, " ", "%20");
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0) != CURLUE_OK ||
      curl_url_set(url.get(), CURLUPART_URL, replace_all(link, " ", "%20").c_str(), 0) !=
          CURLUE_OK ||
      curl_url_get(url.get(), CURLUPART_URL, &text, 0) != CURLUE_OK) {
    return {};
  }
  std::string result = text;
  curl_free(text);
  return result;
}

std::string file_url(const std::string& path) {
  return "file://" + percent_encode(absolute_path(path));
}

std::string local_path(const std::string& location) {
  if (!lower(location.substr(0, 5)).starts_with("file:")) {
    return location;
  }
  auto path = std::string_view(location).substr(5);
  if (path.starts_with("//")) {
    path.remove_prefix(std::min(path.find('/', 2), path.size()));
  }
  return percent_decode(cut(path, "#").first);
}

std::string take_sha256(std::string& url) {
  const size_t fragment = url.find('#');
  if (fragment == std::string::npos) {
    return {};
  }
  const auto text = lower(std::string_view(url).substr(fragment));
  const auto hash = cut(cut(text, "sha256=").second, "&").first;
  url.resize(fragment);
  return is_sha256(hash) ? std::string(hash) : "";
}

std::string with_sha256(const std::string& url, const std::string& sha256) {
  return sha256.empty() ? url : url + "#sha256=" + sha256;
}

}  // namespace whlfit
