#include "whlfit/io/route.hpp"

#include "whlfit/base/curl.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/url_secrets.hpp"

#include <algorithm>
#include <string>

namespace whlfit {

namespace {

/// libcurl's own default is a path on the machine that built it.
void choose_certificates(CURL* handle, std::string path) {
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (path.empty() && is_file(bundle)) {
      path = bundle;
    }
  }
  const bool in_folder = is_folder(path);
  const auto folder = in_folder ? path : read_variable("SSL_CERT_DIR");
  curl().easy_setopt(handle, CURLOPT_CAINFO, path.empty() || in_folder ? nullptr : path.c_str());
  curl().easy_setopt(handle, CURLOPT_CAPATH, folder.empty() ? "/etc/ssl/certs" : folder.c_str());
  if (!path.empty() && !in_folder) {
    curl().easy_setopt(handle, CURLOPT_PROXY_CAINFO, path.c_str());
  }
}

/// libcurl itself passes over HTTP_PROXY, which pip and uv take.
std::string proxy_variable(bool is_secure) {
  // In a CGI program that variable comes from the visitor's `Proxy` header.
  const bool is_cgi = !read_variable("REQUEST_METHOD").empty();
  return is_secure ? first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})
                   : first_variable({"http_proxy", is_cgi ? "http_proxy" : "HTTP_PROXY",
                                     "all_proxy", "ALL_PROXY"});
}

}  // namespace

Strings as_pip_trusts(Strings hosts) {
  std::erase_if(hosts,
                [](const std::string& host) { return host == "*" || contains(host, "://"); });
  return hosts;
}

std::string Route::chosen_certificates() const {
  const auto path =
      first_variable({"PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  return path.empty() ? certificates : path;
}

bool Route::trusts(const std::string& url) const {
  const auto host = host_of(url);
  const size_t colon = host.rfind(':');
  const bool has_port = colon != std::string::npos && !host.ends_with(']');
  const auto name = has_port ? host.substr(0, colon) : host;
  const auto with_port = has_port ? host : host + (url.starts_with("https:") ? ":443" : ":80");
  return std::ranges::any_of(trusted_hosts, [&](const std::string& given) {
    const bool is_url = contains(given, "://");
    if (is_url && lower(cut(given, ":").first) != lower(cut(url, ":").first)) {
      return false;
    }
    const auto trusted = is_url ? host_of(given) : lower(given);
    return trusted == name || trusted == with_port || trusted == "*";
  });
}

std::string Route::apply(void* handle, const std::string& url) const {
  choose_certificates(handle, chosen_certificates());
  if (!client_certificate.empty()) {
    curl().easy_setopt(handle, CURLOPT_SSLCERT, client_certificate.c_str());
  }
  if (trusts(url)) {
    curl().easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
    curl().easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
  }
  const bool is_secure = lower(url).starts_with("https:");
  auto proxy = is_secure ? https_proxy : http_proxy;
  // For pip and uv, the variable makes no exception to a proxy from their settings.
  if (!proxy.empty()) {
    curl().easy_setopt(handle, CURLOPT_NOPROXY, no_proxy.c_str());
  }
  proxy = proxy.empty() ? proxy_variable(is_secure) : proxy;
  if (proxy.empty()) {
    return {};
  }
  proxy = contains(proxy, "://") ? proxy : "http://" + proxy;
  curl().easy_setopt(handle, CURLOPT_PROXY, with_login_escaped(proxy).c_str());
  const auto host = has_unescaped_login(proxy) ? "" : host_of(proxy);
  return host.empty() ? "of your settings" : host;
}

}  // namespace whlfit
