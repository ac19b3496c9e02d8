#include "whlfit/io/http.hpp"

#include "whlfit/base/curl.hpp"
#include "whlfit/base/digest.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace whlfit {

namespace {

constexpr int k_most_redirects = 10;
constexpr int k_attempts = 3;
constexpr uint64_t k_longest_wait_seconds = 5;

struct Transfer {
  const Request& request;
  Response& response;
  CURL* handle;
  bool has_head = false;
  bool stopped = false;
  std::exception_ptr failure;
};

/// Copies the status and the headers, once all have come.
void take_head(Transfer& transfer) {
  if (std::exchange(transfer.has_head, true)) {
    return;
  }
  long status = 0;
  curl().easy_getinfo(transfer.handle, CURLINFO_RESPONSE_CODE, &status);
  transfer.response.status = static_cast<int>(status);
  constexpr int k_last_request = -1;
  for (curl_header* header = nullptr;
       (header = curl().easy_nextheader(transfer.handle, CURLH_HEADER, k_last_request, header)) !=
       nullptr;) {
    transfer.response.headers[lower(header->name)] = header->value;
  }
}

size_t on_body(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  auto& [request, response, handle, has_head, stopped, failure] = transfer;
  try {
    take_head(transfer);
    const bool success = response.status / 100 == 2;
    if (success && request.sink) {
      stopped = !request.sink(response, {data, size});
    } else {
      response.body.append(data, size);
      stopped = !success && response.body.size() > 64 * k_kib;
      if (success && response.body.size() > request.limit) {
        fail_network(fmt::format("{} is larger than the limit of {} MiB", shown_url(request.url),
                                 request.limit / k_mib));
      }
    }
  } catch (...) {
    failure = std::current_exception();
  }
  return stopped || failure ? 0 : size;
}

/// libcurl's own default is a path on the machine that built it.
void choose_certificates(CURL* handle, const std::string& configured) {
  auto path = first_variable({"PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  if (path.empty()) {
    path = configured;
  }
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

void set_common_options(CURL* handle) {
  curl().easy_setopt(handle, CURLOPT_USERAGENT, "whlfit/" WHLFIT_VERSION);
  curl().easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl().easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl().easy_setopt(handle, CURLOPT_BUFFERSIZE, 256L * 1024);

  curl().easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl().easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(time_limit(30).count()));
  curl().easy_setopt(handle, CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  if (const auto netrc = read_variable("NETRC"); !netrc.empty()) {
    curl().easy_setopt(handle, CURLOPT_NETRC_FILE, netrc.c_str());
  }
  curl().easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
}

/// How long to wait before trying again, or nothing where that is useless.
std::optional<std::chrono::milliseconds> pause_before_retry(int result, const Response& response,
                                                            int attempt) {
  const std::chrono::milliseconds backoff(100 << attempt);
  if (result != CURLE_OK) {
    constexpr std::array k_passing_faults{CURLE_PARTIAL_FILE, CURLE_RECV_ERROR, CURLE_SEND_ERROR,
                                          CURLE_GOT_NOTHING,  CURLE_HTTP2,      CURLE_HTTP2_STREAM};
    return has(k_passing_faults, result) ? std::optional(backoff) : std::nullopt;
  }
  if (const auto seconds = to_number(response.header("retry-after"));
      seconds && response.status >= 400) {
    return *seconds <= k_longest_wait_seconds
               ? std::optional(std::chrono::milliseconds(*seconds * 1000))
               : std::nullopt;
  }
  return response.status == 500 || response.status == 503 ? std::optional(backoff) : std::nullopt;
}

std::string rewrite(const std::string& url, const std::string& from, const std::string& to) {
  return to + url.substr(from.size());
}

}  // namespace

void fail_network(const std::string& message, std::string hint) {
  throw Error(Error::Kind::network, message, std::move(hint));
}

void fail_status(const std::string& url, const Response& response) {
  if (response.status == 404 || response.status == 410) {
    throw Error(Error::Kind::not_found,
                fmt::format("{} does not exist (HTTP status {})", shown_url(url), response.status));
  }
  const bool denied = response.status == 401 || response.status == 403;
  fail_network(fmt::format("{} answered with HTTP status {}", shown_url(url), response.status),
               denied ? "If it needs a password, put that in ~/.netrc. A proxy may also be "
                        "refusing the request."
                      : "");
}

Http::Http(Options options) : m_options(std::move(options)) {
  for (auto& [from, to] : m_options.mirrors) {
    to = keep_credentials(to);
  }
}

Http::~Http() {
  for (void* handle : m_idle_handles) {
    curl().easy_cleanup(handle);
  }
}

std::string Http::keep_credentials(const std::string& url) {
  const auto parsed = is_http(url) && contains(url, "@") ? Url::parse(url) : std::nullopt;
  const auto credentials = parsed ? parsed->credentials() : std::nullopt;
  if (!credentials) {
    return url;
  }
  const std::scoped_lock lock(m_mutex);
  m_credentials[parsed->origin()] = *credentials;
  return without_login(url);
}

std::string Http::mirrored(const std::string& url) const {
  for (const auto& [from, to] : m_options.mirrors) {
    if (url.starts_with(from) && !(url.starts_with(to) && to.starts_with(from))) {
      return rewrite(url, from, to);
    }
  }
  return url;
}

std::string Http::unmirrored(const std::string& url) const {
  const std::pair<std::string, std::string>* longest = nullptr;
  for (const auto& mirror : m_options.mirrors) {
    if (url.starts_with(mirror.second) &&
        (longest == nullptr || mirror.second.size() > longest->second.size())) {
      longest = &mirror;
    }
  }
  return longest == nullptr ? url : rewrite(url, longest->second, longest->first);
}

Response Http::get(const Request& request) {
  if (m_options.offline) {
    throw Error(Error::Kind::offline,
                fmt::format("--offline keeps whlfit from asking {}", host_of(request.url)));
  }
  std::string url = request.url;
  // Redirects are followed here, so that each hop gets its own mirror and credentials.
  for (int hop = 0; hop <= k_most_redirects; ++hop) {
    auto response = get_with_retries(mirrored(url), request);
    if (!has(std::array{301, 302, 303, 307, 308}, response.status)) {
      return response;
    }
    url = resolve_link(response.url, response.header("location"));
    if (!is_http(url) || (response.url.starts_with("https:") && !url.starts_with("https:"))) {
      fail_network(fmt::format("{} redirects to something other than a safe web address",
                               shown_url(request.url)));
    }
  }
  fail_network(
      fmt::format("{} redirects more than {} times", shown_url(request.url), k_most_redirects));
}

Response Http::get_with_retries(const std::string& url, const Request& request) {
  const auto origin = origin_of(url);
  if (origin.empty()) {
    fail_network(fmt::format("{} is not a well-formed URL", shown_url(url)),
                 contains(url, "@") ? "In a password, write # as %23, ? as %3F and / as %2F." : "");
  }
  if (const std::scoped_lock lock(m_mutex); m_unreachable.contains(origin)) {
    fail_network(m_unreachable[origin]);
  }
  for (int attempt = 0;; ++attempt) {
    Response response{.url = url};
    std::string problem;
    const int result = perform(request, response, problem);
    if (m_options.trace) {
      m_options.trace(fmt::format("GET {}: {}", shown_url(url),
                                  result == CURLE_OK ? std::to_string(response.status) : problem));
    }
    // What a sink has taken cannot be sent to it again.
    const bool may_retry =
        request.retry && attempt + 1 < k_attempts && !(request.sink && response.status / 100 == 2);
    if (const auto pause = pause_before_retry(result, response, attempt); pause && may_retry) {
      std::this_thread::sleep_for(*pause);
      continue;
    }
    if (result == CURLE_OK) {
      return response;
    }
    const auto message = fmt::format(
        "{} {}: {}", host_of(url), response.status == 0 ? "did not answer" : "broke off", problem);
    if (response.status == 0 && !pause_before_retry(result, response, attempt)) {
      const std::scoped_lock lock(m_mutex);
      m_unreachable[origin] = message;
    }
    const bool untrusted =
        result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    fail_network(
        message,
        untrusted ? "Name your organisation's certificate file in SSL_CERT_FILE or PIP_CERT." : "");
  }
}

int Http::perform(const Request& request, Response& response, std::string& problem) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    initialise_openssl();
    curl().global_init(CURL_GLOBAL_DEFAULT);
  });
  const auto origin = origin_of(response.url);
  std::unique_lock lock(m_mutex);
  if (m_idle_handles.empty()) {
    m_idle_handles.push_back(curl().easy_init());
  }
  CURL* handle = m_idle_handles.back();
  m_idle_handles.pop_back();
  const auto kept = m_credentials.find(origin);
  const auto credentials = kept == m_credentials.end() ? std::nullopt : std::optional(kept->second);
  lock.unlock();

  curl().easy_reset(handle);
  set_common_options(handle);
  curl().easy_setopt(handle, CURLOPT_CONNECTTIMEOUT,
                     static_cast<long>(time_limit(m_options.connect_seconds).count()));
  choose_certificates(handle, m_options.certificates);
  Strings lines = request.headers;
  if (!request.token.empty() && origin == origin_of(request.url)) {
    lines.push_back("Authorization: Bearer " + request.token);
  } else if (credentials) {
    curl().easy_setopt(handle, CURLOPT_USERNAME, credentials->user.c_str());
    curl().easy_setopt(handle, CURLOPT_PASSWORD, credentials->password.c_str());
  }
  // Offsets must count the bytes of the file itself, so only whole pages may come compressed.
  if (request.sink) {
    lines.emplace_back("Accept-Encoding: identity");
  } else {
    curl().easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "");
    curl().easy_setopt(handle, CURLOPT_TIMEOUT, static_cast<long>(4 * time_limit(30).count()));
  }
  curl_slist* headers = nullptr;
  for (const auto& line : lines) {
    headers = curl().slist_append(headers, printable(line).c_str());
  }

  Transfer transfer{request, response, handle};
  curl().easy_setopt(handle, CURLOPT_URL, response.url.c_str());
  curl().easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
  curl().easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  const CURLcode result = curl().easy_perform(handle);
  take_head(transfer);
  curl().slist_free_all(headers);
  problem = curl().easy_strerror(result);

  lock.lock();
  m_idle_handles.push_back(handle);
  if (transfer.failure) {
    std::rethrow_exception(transfer.failure);
  }
  return transfer.stopped ? CURLE_OK : result;
}

}  // namespace whlfit
