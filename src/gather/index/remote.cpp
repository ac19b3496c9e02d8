// Listings from servers: GitHub's releases, simple repositories and pages of links. Each is cached,
// and the cached one stands in, with an Outage, where the server does not answer.

#include "whlfit/gather/index/remote.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/http.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// GitHub allows an address 60 anonymous requests an hour, and counts a 304 among them.
constexpr std::chrono::minutes k_github_fresh{60};
constexpr std::chrono::minutes k_page_fresh{10};
constexpr size_t k_most_pages = 200;
constexpr uint64_t k_largest_page = 128 * k_mib;
constexpr size_t k_most_files = 1'000'000;

struct Page {
  std::string url;
  std::string etag;
  std::string next;
  Listing files;
};

using Pages = std::vector<Page>;

std::string encode(const Pages& pages) {
  return json_text(json_array(pages, [](const Page& page) {
    auto json = to_simple_json(page.files);
    json.update({{"url", page.url}, {"etag", page.etag}, {"next", page.next}});
    return json;
  }));
}

Pages decode(const std::string& text) {
  Pages pages;
  for (const auto& row : JsonView::parse(text, "the cache").items()) {
    pages.push_back({row["url"].text(), row["etag"].text(), row["next"].text(),
                     parse_simple_json(row, "file:///")});
  }
  return pages;
}

/// Adds the ETag of the cached page, which is returned for the case that it has not changed.
const Page* make_conditional(Request& request, const Pages& cached) {
  const auto page = std::ranges::find(cached, request.url, &Page::url);
  if (page == cached.end() || page->etag.empty()) {
    return nullptr;
  }
  request.headers.push_back("If-None-Match: " + page->etag);
  return &*page;
}

[[noreturn]] void fail_github(const std::string& url, const Response& response) {
  const bool limited = response.status == 429 || response.header("x-ratelimit-remaining") == "0" ||
                       !response.header("retry-after").empty() ||
                       contains(response.body, "rate limit");
  if (!limited || response.status == 404) {
    fail_status(url, response);
  }
  const auto reset =
      static_cast<int64_t>(to_number(response.header("x-ratelimit-reset")).value_or(0) %
                           (uint64_t{1} << 40U)) -
      std::time(nullptr);
  fail_network(
      fmt::format("GitHub's rate limit is used up{}",
                  reset > 0 ? fmt::format(" for another {}",
                                          counted(static_cast<size_t>(reset / 60 + 1), "minute"))
                            : ""),
      "Set GH_TOKEN or GITHUB_TOKEN for a higher limit.");
}

/// Nothing where GitHub timed out on pages of this size.
std::optional<Pages> fetch_release_pages(Http& http, const std::string& first,
                                         const Pages& cached) {
  static const Regex next_link(R"(<(?<url>[^>]+)>\s*;\s*rel="next")");
  auto token = first_variable({"GH_TOKEN", "GITHUB_TOKEN"});
  Pages pages;
  size_t files = 0;
  for (std::string url = first; !url.empty();) {
    if (pages.size() == k_most_pages || files > k_most_files ||
        std::ranges::find(pages, url, &Page::url) != pages.end()) {
      fail_network(fmt::format("the pages of {} do not end", shown_url(first)));
    }
    Request request{url,
                    {"Accept: application/vnd.github+json", "X-GitHub-Api-Version: 2022-11-28"},
                    origin_of(url) == origin_of(first) ? token : "",
                    k_largest_page};
    const auto* unchanged = make_conditional(request, cached);
    const auto response = http.get(request);
    if (response.status == 502 || response.status == 504) {
      return std::nullopt;
    }
    // An expired token is refused even for public data.
    if (response.status == 401 && !std::exchange(token, "").empty()) {
      continue;
    }
    if (response.status == 304 && unchanged != nullptr) {
      pages.push_back(*unchanged);
    } else if (response.status == 200) {
      const auto links = response.header("link");
      const auto next = next_link.search(links);
      pages.push_back({url, response.header("etag"), next ? resolve_link(url, (*next)["url"]) : "",
                       parse_releases(response.body, url)});
    } else {
      fail_github(url, response);
    }
    files += pages.back().files.size();
    url = pages.back().next;
  }
  return pages;
}

Pages fetch_releases(Http& http, const std::string& repository, const Pages& cached) {
  static std::mutex one_at_a_time;  // GitHub asks for that.
  const std::scoped_lock lock(one_at_a_time);
  const auto configured = read_variable("WHLFIT_GITHUB_API");
  const auto address =
      fmt::format("{}/repos/{}/releases",
                  configured.empty() ? "https://api.github.com" : configured, repository);
  for (const int size : {100, 20, 5}) {
    if (auto pages =
            fetch_release_pages(http, fmt::format("{}?per_page={}", address, size), cached)) {
      return std::move(*pages);
    }
  }
  fail_network(fmt::format("GitHub timed out on the releases of {}", repository));
}

/// Nothing where there is no such page.
std::optional<Page> fetch_page(Http& http, const std::string& url, const Pages& cached,
                               const Knowledge& rules) {
  Request request{url,
                  {"Accept: application/vnd.pypi.simple.v1+json, "
                   "application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1, */*;q=0.01"},
                  {},
                  k_largest_page};
  const auto* unchanged = make_conditional(request, cached);
  const auto response = http.get(request);
  if (response.status == 304 && unchanged != nullptr) {
    return *unchanged;
  }
  // S3 answers 403 for what it does not have, in XML; a proxy that refuses does so in its own way.
  const auto* publisher = rules.publisher_of(url);
  if (response.status == 404 ||
      (response.status == 403 && publisher != nullptr && publisher->forbidden_means_missing &&
       (contains(response.body, "AccessDenied") || response.body.empty()))) {
    return std::nullopt;
  }
  if (response.status != 200) {
    fail_status(url, response);
  }

  Page page{url, response.header("etag")};
  const auto start = trim(response.body).substr(0, 8);
  if (contains(response.header("content-type"), "json") || start.starts_with('{')) {
    page.files = parse_simple_json(JsonView::parse(response.body, shown_url(url)), response.url);
  } else if (is_http(start) || start.starts_with('#')) {
    page.files = parse_url_list(response.body, shown_url(url));
  } else {
    page.files = parse_links(response.body, response.url);
  }
  std::erase_if(page.files, [](const ListedFile& file) { return !is_http(file.url); });
  static const Regex signs_of_an_index(
      R"((?i)links for|pypi:repository-version|index of|directory listing|\.(whl|tar\.gz|zip)\b|"files"|<body>\s*</body>|\A\s*\z)");
  if (page.files.empty() && !signs_of_an_index.search(response.body)) {
    fail_network(
        fmt::format("{} answered with a page that is no package listing; a proxy or a login page "
                    "may be in the way",
                    shown_url(url)));
  }
  return page;
}

Pages fetch_index(Http& http, const std::string& source, const std::string& project,
                  const Pages& cached, const Knowledge& rules) {
  const auto [address, query] = cut(source, "?");
  const bool is_page = project.empty() || lists_all_projects_together(source);
  if (!is_page) {
    if (auto page =
            fetch_page(http,
                       fmt::format("{}{}{}/{}{}", address, address.ends_with('/') ? "" : "/",
                                   project, query.empty() ? "" : "?", query),
                       cached, rules)) {
      return {std::move(*page)};
    }
  }
  // The root of a simple repository lists every project that it has, so it is not worth a look.
  if (!is_page && contains(address, "/simple")) {
    return {};
  }
  auto page = fetch_page(http, source, cached, rules);
  return page ? Pages{std::move(*page)} : Pages();
}

}  // namespace

bool lists_all_projects_together(std::string_view source) {
  const auto address = cut(source, "?").first;
  return source.starts_with("github:") || address.ends_with(".html") || address.ends_with(".htm") ||
         address.ends_with(".json") || address.ends_with(".txt");
}

Fetched fetch_listing(Network& network, const std::string& source, const std::string& project,
                      Freshness freshness, const Knowledge& rules) {
  const bool github = source.starts_with("github:");
  const bool is_whole = project.empty() || lists_all_projects_together(source);
  const auto key_for = [&](const std::string& name) {
    return fmt::format("listing {} {} {}", source,
                       network.http.mirrored(github ? "https://api.github.com/repos/" : source),
                       github ? read_variable("WHLFIT_GITHUB_API") : name);
  };
  const auto key = key_for(is_whole ? "" : project);
  auto entry = network.cache.get(key);
  // Release 0.1.0 kept such a page once for each project, and --offline must still find it.
  if (!entry && is_whole) {
    entry = network.cache.get(key_for(project));
  }
  auto pages = entry ? decode(entry->content) : Pages();
  Fetched fetched;
  if (!entry || freshness == Freshness::now ||
      (entry->age > (github ? k_github_fresh : k_page_fresh) && !network.http.offline())) {
    try {
      pages = github ? fetch_releases(network.http, source.substr(7), pages)
                     : fetch_index(network.http, source, project, pages, rules);
      for (auto& page : pages) {
        for (auto& file : page.files) {
          file.url = network.http.unmirrored(network.http.keep_credentials(file.url));
        }
      }
      network.cache.put(key, encode(pages));
    } catch (const Error& error) {
      fetched.outage = {shown_url(source), error.what(), error.hint()};
      if (entry) {
        fetched.outage->cached_age = std::chrono::duration_cast<std::chrono::minutes>(entry->age);
      }
    }
  }
  std::set<std::string_view> seen;
  for (const auto& page : pages) {
    for (const auto& file : page.files) {
      if ((is_whole || project_of(file.url) == project) && seen.insert(file.url).second) {
        fetched.listing.push_back(file);
      }
    }
  }
  return fetched;
}

}  // namespace whlfit
