#include "whlfit/base/url.hpp"

#include "whlfit/base/curl.hpp"
#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/text.hpp"

#include <algorithm>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

std::optional<std::string> part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  if (curl().url_get(url, part, &text, 0) != CURLUE_OK) {
    return std::nullopt;
  }
  const std::unique_ptr<char, void (*)(void*)> owner(text, curl().free);
  return text;
}

/// A URL cut round its `user:password`, which ends at the last `@` before the path.
struct AroundLogin {
  std::string_view scheme;  ///< With its "://".
  std::string_view login;
  std::string_view rest;  ///< From the host on.
};

std::optional<AroundLogin> cut_around_login(std::string_view url) {
  const size_t colon = url.find(':');
  if (colon == std::string_view::npos || !url.substr(colon).starts_with("://")) {
    return std::nullopt;
  }
  const auto scheme = url.substr(0, colon + 3);
  const auto rest = url.substr(scheme.size());
  const size_t sign = rest.substr(0, rest.find_first_of("/?#")).rfind('@');
  if (sign == std::string_view::npos) {
    return std::nullopt;
  }
  return AroundLogin{scheme, rest.substr(0, sign), rest.substr(sign + 1)};
}

}  // namespace

std::string with_login(std::string_view url, const Credentials& login) {
  const auto plain = without_login(url);
  const auto [scheme, rest] = cut(plain, "://");
  const auto words = percent_encode(login.user) + (login.password.empty() ? "" : ":") +
                     percent_encode(login.password);
  return std::string(scheme) + "://" + replace_all(words, "/", "%2F") + "@" + std::string(rest);
}

std::string with_login_escaped(std::string_view url) {
  const auto parts = cut_around_login(url);
  if (!parts) {
    return std::string(url);
  }
  return (std::string(parts->scheme) + replace_all(parts->login, "@", "%40") + "@")
      .append(parts->rest);
}

Url::Url() : m_handle(curl().url(), curl().url_cleanup) {
  if (!m_handle) {
    throw std::bad_alloc();
  }
}

std::optional<Url> Url::parse(std::string_view text) {
  Url url;
  if (curl().url_set(url.m_handle.get(), CURLUPART_URL, with_login_escaped(text).c_str(),
                     CURLU_NON_SUPPORT_SCHEME | CURLU_ALLOW_SPACE) != CURLUE_OK) {
    return std::nullopt;
  }
  return url;
}

std::string Url::host() const {
  const auto name = lower(part_of(m_handle.get(), CURLUPART_HOST).value_or(""));
  const auto port = part_of(m_handle.get(), CURLUPART_PORT);
  return port ? name + ":" + *port : name;
}

std::string Url::origin() const {
  return part_of(m_handle.get(), CURLUPART_SCHEME).value_or("") + "://" + host();
}

std::optional<Credentials> Url::credentials() const {
  const auto user = part_of(m_handle.get(), CURLUPART_USER);
  const auto password = part_of(m_handle.get(), CURLUPART_PASSWORD);
  if (!user && !password) {
    return std::nullopt;
  }
  return Credentials{percent_decode(user.value_or("")), percent_decode(password.value_or(""))};
}

std::string Url::follow(const std::string& link) const {
  const decltype(m_handle) target(curl().url_dup(m_handle.get()), curl().url_cleanup);
  if (curl().url_set(target.get(), CURLUPART_URL, link.c_str(), 0) != CURLUE_OK) {
    return {};
  }
  return part_of(target.get(), CURLUPART_URL).value_or("");
}

bool is_http(std::string_view location) {
  const auto start = lower(location.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

std::string origin_of(std::string_view url) {
  const auto parsed = Url::parse(url);
  return parsed ? parsed->origin() : "";
}

std::string host_of(std::string_view url) {
  const auto parsed = Url::parse(url);
  return parsed ? parsed->host() : "";
}

// libcurl would also rewrite the rest, and mirrors and publishers are matched by their spelling.
std::string without_login(std::string_view url) {
  const auto parts = cut_around_login(url);
  return parts ? std::string(parts->scheme).append(parts->rest) : std::string(url);
}

bool has_unescaped_login(std::string_view url) {
  const auto rest = cut(url, "://").second;
  const auto start = rest.substr(0, rest.find_first_of("/?#"));
  const size_t sign = rest.rfind('@');
  if (sign == std::string_view::npos || sign < start.size()) {
    return false;
  }
  // `me:123/x@host.org` is a sound URL of the host "me". Azure has `host.org/feed@view`.
  const auto after = cut(rest.substr(sign + 1), "/").first;
  const auto apparent = cut(start.substr(start.rfind('@') + 1), ":").first;
  const bool is_no_host = !contains(apparent, ".") && !apparent.empty() && apparent != "localhost";
  // `john.doe:123/x@host.org`, but not `host.org:8080/package@1.0`.
  static const Regex host(R"(\A[\w.-]+(\.[a-zA-Z]{2,}|:\d+)\z)");
  const bool goes_on_to_host = contains(start, ":") && !contains(start, "@") &&
                               !contains(rest, ".git@") && host.search(after);
  return !Url::parse("http://" + std::string(rest)) ||
         ((is_no_host || goes_on_to_host) && !after.ends_with(".whl") &&
          after.find_first_of(".:") != std::string_view::npos);
}

bool has_only_ssh_user(std::string_view url) {
  const auto [scheme, rest] = cut(url, "://");
  const auto start = rest.substr(0, rest.find_first_of("/ \n"));
  return scheme.ends_with("ssh") && contains(start, "@") &&
         !contains(start.substr(0, start.rfind('@')), ":");
}

std::string without_credentials(std::string_view given) {
  const auto plain = without_secrets(given);
  std::string_view text = plain;
  std::string result;
  for (size_t at = 0; (at = text.find("://")) != std::string_view::npos;) {
    result += text.substr(0, at + 3);
    const auto word = text.substr(at, text.find_first_of(" \n", at) - at);
    const bool is_kept = has_only_ssh_user(text.substr(at - std::min<size_t>(at, 3)));
    text.remove_prefix(at + 3);
    const auto rest = is_kept ? "" : word.substr(3);
    text.remove_prefix((has_unescaped_login(word) ? rest : cut(rest, "/").first).rfind('@') + 1);
  }
  return result.append(text);
}

std::string shown_url(std::string_view url) {
  // Credentials go first, since a password may hold a `?` or a `#`.
  const auto plain = without_credentials(url);
  return is_http(url) ? plain.substr(0, plain.find_first_of("?#")) : plain;
}

std::string resolve_link(const std::string& base, const std::string& link) {
  auto escaped = replace_all(link, " ", "%20");
  if (is_http(link)) {
    return escaped;
  }
  const auto parsed = Url::parse(base);
  return parsed ? parsed->follow(escaped) : "";
}

bool is_web_page(std::string_view start) {
  const auto text = lower(trim(start.substr(0, 512)));
  return !text.starts_with("pk") &&
         (text.starts_with('<') || contains(text, "<html") || contains(text, "<!doctype"));
}

std::string located(const std::string& folder, std::string_view place) {
  return place.empty() || contains(place, "://") || place.starts_with("file:")
             ? std::string(place)
             : join_path(folder, place);
}

// libcurl refuses `file:relative/path`, which pip takes.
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
  // Before an @, it is part of a password.
  if (fragment == std::string::npos || url.find('@', fragment) != std::string::npos) {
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

bool is_loopback(const std::string& host) {
  static const Regex own(R"(\A(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?\z)");
  return own.search(host).has_value();
}

}  // namespace whlfit
