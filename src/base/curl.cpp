#include "whlfit/base/curl.hpp"

#include "whlfit/base/shared_library.hpp"

namespace whlfit {
namespace {

Curl open_curl() {
  const SharedLibrary library("libcurl.so.4");
  Curl calls{};
  library.bind(calls.global_init, "curl_global_init");
  library.bind(calls.free, "curl_free");
  library.bind(calls.easy_init, "curl_easy_init");
  library.bind(calls.easy_reset, "curl_easy_reset");
  library.bind(calls.easy_setopt, "curl_easy_setopt");
  library.bind(calls.easy_perform, "curl_easy_perform");
  library.bind(calls.easy_getinfo, "curl_easy_getinfo");
  library.bind(calls.easy_nextheader, "curl_easy_nextheader");
  library.bind(calls.easy_strerror, "curl_easy_strerror");
  library.bind(calls.easy_cleanup, "curl_easy_cleanup");
  library.bind(calls.easy_escape, "curl_easy_escape");
  library.bind(calls.easy_unescape, "curl_easy_unescape");
  library.bind(calls.slist_append, "curl_slist_append");
  library.bind(calls.slist_free_all, "curl_slist_free_all");
  library.bind(calls.url, "curl_url");
  library.bind(calls.url_dup, "curl_url_dup");
  library.bind(calls.url_get, "curl_url_get");
  library.bind(calls.url_set, "curl_url_set");
  library.bind(calls.url_cleanup, "curl_url_cleanup");
  return calls;
}

}  // namespace

const Curl& curl() {
  static const Curl calls = open_curl();
  return calls;
}

}  // namespace whlfit
