// The way to a server: proxies and certificates, as the user's installer would use them.

#pragma once

#include "whlfit/base/text.hpp"

#include <string>

namespace whlfit {

struct Route {
  // From the installer's settings. Where these are empty, the usual variables count.
  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;

  std::string certificates;  ///< Variables come before it.
  std::string client_certificate;
  Strings trusted_hosts;  ///< Whose certificates are not checked: a host, with or without its port.

  /// A file or a folder. Empty for the system's.
  std::string chosen_certificates() const;
  bool trusts(const std::string& url) const;
  /// Sets up a libcurl handle. Returns the proxy's host, which libcurl may still pass by.
  std::string apply(void* handle, const std::string& url) const;
};

/// Leaves out the forms that only uv knows: `*` and URLs.
Strings as_pip_trusts(Strings hosts);

}  // namespace whlfit
