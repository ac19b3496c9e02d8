#pragma once

#include <string>
#include <string_view>

namespace whlfit {

bool is_http(std::string_view location);
/// "https://host:port", in lower case and without credentials.
std::string origin_of(std::string_view url);
std::string host_of(std::string_view url);
/// Removes `user:password@` from every URL in a text.
std::string without_credentials(std::string_view text);
/// For messages: also without a query, which can hold a token or a signature.
std::string shown_url(std::string_view url);
/// A link, made absolute. Empty where it cannot be.
std::string resolve_link(const std::string& base, const std::string& link);

std::string file_url(const std::string& path);
/// The path that a `file:` URL names; anything else as it is.
std::string local_path(const std::string& location);

/// Takes the fragment off `url`, and returns the SHA-256 in it, if any.
std::string take_sha256(std::string& url);
std::string with_sha256(const std::string& url, const std::string& sha256);

}  // namespace whlfit
