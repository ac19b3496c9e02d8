#include "whlfit/gather/image/registry_access.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/image/docker_login.hpp"
#include "whlfit/gather/image/reference.hpp"
#include "whlfit/io/http.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

namespace whlfit {
namespace {

std::string parameter_of(const std::string& challenge, const std::string& name) {
  const Regex parameter(R"((?i)[\s,])" + name + R"re(=("(?<value>[^"]*)"|(?<value>[^\s,]+)))re");
  return parameter.search(challenge).value_or(Match())["value"];
}

/// The registry's own words, if its answer has any.
std::string reason_in(const Response& response) {
  static const Regex reason(R"re("(message|details)"\s*:\s*"(?<text>[^"\\]{1,200})")re");
  const auto match = reason.search(response.body);
  return match ? ": " + (*match)["text"] : "";
}

}  // namespace

RegistryAccess::RegistryAccess(const ImageReference& reference, Http& http)
    : m_http(http), m_name(reference.name) {
  const auto own = (reference.is_plain_http ? "http://" : "https://") + reference.place + "/v2/";
  // A mirror is a registry like any other, with a login of its own.
  m_base = http.mirrored(own);
  m_may_be_plain = m_base == own && !reference.is_plain_http && is_loopback(reference.place);
}

/// A registry on this machine seldom has a certificate.
void RegistryAccess::try_without_tls() {
  const auto base = "http" + m_base.substr(5);
  try {
    if (m_http.get({.url = base, .limit = k_mib, .retry = false}).status != 400) {
      m_base = base;
    }
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::network) {
      throw;
    }
  }
}

Response RegistryAccess::with_token(Request request, uint64_t& used) {
  request.url = m_base + m_name + "/" + request.url;
  {
    const std::scoped_lock lock(m_mutex);
    request.token = m_token;
    request.token_kind = m_token_kind;
    used = m_logins;
  }
  return m_http.get(request);
}

Response RegistryAccess::get(Request request) {
  if (const std::scoped_lock lock(m_mutex); std::exchange(m_may_be_plain, false)) {
    try_without_tls();
  }
  uint64_t used = 0;
  auto response = with_token(request, used);
  // Storage that the registry redirects to has no say in where a login goes.
  const auto is_own = [&] { return origin_of(response.url) == origin_of(m_base); };
  if (response.status == 401 && is_own()) {
    // A token lasts some minutes. Another thread may have got a new one meanwhile.
    if (const std::scoped_lock lock(m_mutex); used == m_logins) {
      answer_challenge(response.header("www-authenticate"));
    }
    response = with_token(std::move(request), used);
  }
  if (response.status == 401 || response.status == 403) {
    if (!is_own()) {
      fail_status(response.url, response);
    }
    const std::scoped_lock lock(m_mutex);
    fail_refused(response);
  }
  return response;
}

void RegistryAccess::answer_challenge(const std::string& challenge) {
  if (m_logins++ == 0) {
    try {
      m_login = docker_login_for(host_of(m_base), m_name);
    } catch (const Error& error) {
      m_login_trouble = error.what();  // A public image needs none.
    }
  }
  const bool wants_token = lower(challenge).starts_with("bearer");
  m_token_kind = wants_token ? "Bearer" : "Basic";
  m_token = wants_token ? fetch_token(challenge) : m_login.value_or(DockerLogin()).basic;
}

std::string RegistryAccess::fetch_token(const std::string& challenge) {
  const auto realm = parameter_of(challenge, "realm");
  const bool is_safe = realm.starts_with("https://") ||
                       (realm.starts_with("http://") && m_base.starts_with("http://"));
  if (!is_safe || contains(realm, "@")) {
    fail_network(
        fmt::format("{} names a token service that is not a safe web address", host_of(m_base)));
  }
  const auto service = parameter_of(challenge, "service");
  const auto query = fmt::format("scope={}{}", percent_encode("repository:" + m_name + ":pull"),
                                 service.empty() ? "" : "&service=" + percent_encode(service));
  const auto login = m_login.value_or(DockerLogin());
  Request request{.url = realm, .token = login.basic, .limit = k_mib, .token_kind = "Basic"};
  if (login.refresh_token.empty()) {
    request.url += (contains(realm, "?") ? "&" : "?") + query;
  } else {
    request.form = fmt::format("grant_type=refresh_token&client_id=whlfit&{}&refresh_token={}",
                               query, percent_encode(login.refresh_token));
  }
  const auto response = m_http.get(request);
  if (response.status == 400 || response.status == 401 || response.status == 403) {
    fail_refused(response);
  }
  if (response.status != 200) {
    fail_status(realm, response);
  }
  if (is_web_page(response.body)) {
    fail_web_page(realm, response, "a token");
  }
  const auto answer = JsonView::parse(response.body, "the answer of " + shown_url(realm));
  auto token = answer[answer["token"].present() ? "token" : "access_token"].required_text();
  note_login_secret(token);
  return token;
}

void RegistryAccess::fail_refused(const Response& response) const {
  const auto host = host_of(m_base);
  // Registries answer alike for a private repository and for one that does not exist.
  auto hint = fmt::format(
      m_login ? fmt::runtime("Your login was sent, and not accepted for it. Check the name, or run "
                             "`docker login {}` again.")
              : fmt::runtime("Check the name. If the image is private, run `docker login {}`."),
      host);
  throw Error(Error::Kind::refused,
              fmt::format("{} refuses access to {}{}{}", host, m_name, reason_in(response),
                          m_login_trouble.empty() ? "" : "; " + m_login_trouble),
              std::move(hint), response.status);
}

}  // namespace whlfit
