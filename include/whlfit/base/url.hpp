// URLs, as libcurl reads them. A token or a password goes only to the origin that it was given
// for, so the origin must come from the same parser that opens the connection.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct Curl_URL;

namespace whlfit {

struct Credentials {
  std::string user;
  std::string password;
};

/// An absolute URL.
class Url {
 public:
  /// Nothing where libcurl refuses it. As in pip, credentials may hold an unescaped `@`.
  static std::optional<Url> parse(std::string_view text);

  /// "host" or "host:port", in lower case. Empty for a `file:` URL.
  std::string host() const;
  /// "https://host:port", in lower case. The port is there only if it was written.
  std::string origin() const;
  /// With percent codes decoded.
  std::optional<Credentials> credentials() const;
  /// Where `link` leads from here. Empty where it is malformed.
  std::string follow(const std::string& link) const;

 private:
  Url();

  std::unique_ptr<Curl_URL, void (*)(Curl_URL*)> m_handle;
};

bool is_http(std::string_view location);
/// Url::origin, or empty for what is not a URL. Two empty origins are not the same origin.
std::string origin_of(std::string_view url);
/// Url::host, or empty for what is not a URL.
std::string host_of(std::string_view url);
/// For a host, with or without its port.
bool is_loopback(const std::string& host);
/// One URL without its `user:password@`, and otherwise letter for letter the same.
std::string without_login(std::string_view url);
/// With this one in place of its own. An empty password is left out.
std::string with_login(std::string_view url, const Credentials& login);
/// libcurl ends the login at the first `@`, but user names are often e-mail addresses.
std::string with_login_escaped(std::string_view url);
/// Whether its password has a `/`, `?` or `#`, so that a part of it would be taken for the host.
bool has_unescaped_login(std::string_view url);
/// As in ssh://git@host. That is no secret, and the host wants it.
bool has_only_ssh_user(std::string_view url);
/// Removes `user:password@` from every URL in a text, well formed or not, and every noted secret.
/// For what is shown.
std::string without_credentials(std::string_view given);
/// For messages: also without a query, which can hold a token or a signature.
std::string shown_url(std::string_view url);
/// A link, made absolute. Empty where it cannot be.
std::string resolve_link(const std::string& base, const std::string& link);

/// By the start of a file.
bool is_web_page(std::string_view start);

/// A path as seen from `folder`. A URL, or nothing, stays as it is.
std::string located(const std::string& folder, std::string_view place);
/// The path that a `file:` URL names; anything else as it is.
std::string local_path(const std::string& location);

/// Takes the fragment off `url`, and returns the SHA-256 in it, if any.
std::string take_sha256(std::string& url);
std::string with_sha256(const std::string& url, const std::string& sha256);

}  // namespace whlfit
