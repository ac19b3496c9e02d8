// libcurl, opened at its first use. With the ten libraries that it needs, it takes a third of the
// program's start, and most checks never meet a URL.

#pragma once

#include <curl/curl.h>

namespace whlfit {

/// Each member is the function whose name is `curl_` and the member's.
struct Curl {
  decltype(&curl_global_init) global_init;
  decltype(&curl_free) free;
  decltype(&curl_easy_init) easy_init;
  decltype(&curl_easy_reset) easy_reset;
  decltype(&curl_easy_setopt) easy_setopt;
  decltype(&curl_easy_perform) easy_perform;
  decltype(&curl_easy_getinfo) easy_getinfo;
  decltype(&curl_easy_nextheader) easy_nextheader;
  decltype(&curl_easy_strerror) easy_strerror;
  decltype(&curl_easy_cleanup) easy_cleanup;
  decltype(&curl_easy_escape) easy_escape;
  decltype(&curl_easy_unescape) easy_unescape;
  decltype(&curl_slist_append) slist_append;
  decltype(&curl_slist_free_all) slist_free_all;
  decltype(&curl_url) url;
  decltype(&curl_url_dup) url_dup;
  decltype(&curl_url_get) url_get;
  decltype(&curl_url_set) url_set;
  decltype(&curl_url_cleanup) url_cleanup;
};

/// Throws a system Error where the library cannot be opened.
const Curl& curl();

}  // namespace whlfit
