// Listings from servers: GitHub's releases, simple repositories and pages of links. Each is cached,
// and the cached one stands in, with an Outage, where the server does not answer.

#include "whlfit/gather/index/remote.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/secrets.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/gather/index/github.hpp"
#include "whlfit/gather/index/pages.hpp"
#include "whlfit/io/cache.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/http.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

using State = ListingPage::State;

/// GitHub counts a 304 among its 60 requests.
constexpr std::chrono::minutes k_github_fresh{60};
constexpr std::chrono::minutes k_page_fresh{10};

/// For a page with no wheels. The root of a repository may be nothing but links to its projects.
bool looks_like_listing(std::string_view body) {
  static const Regex signs(
      R"((?i)links for|pypi:repository-version|index of|directory listing|simple (index|list)|\.(whl|tar\.gz|zip)\b|"files"|<body>\s*</body>|\A\s*\z|)"
      R"(<a href="(?:[^"]*/)?([\w.-]+)/(?:index\.html)?"[^>]*>\s*\g{-1}/?\s*</a>)");
  static const Regex of_login(R"((?i)type=["']?password)");
  return signs.search(body) && !of_login.search(body);
}

Listing files_on(const Response& response, const std::string& url) {
  const auto start = trim(response.body).substr(0, 8);
  if (contains(response.header("content-type"), "json") || start.starts_with('{')) {
    const auto json = JsonView::parse(response.body, shown_url(url));
    return json["projects"].present() ? Listing() : parse_simple_json(json, response.url);
  }
  auto files = is_http(start) || start.starts_with('#')
                   ? parse_url_list(response.body, shown_url(url))
                   : parse_links(response.body, response.url);
  if (files.empty() && !looks_like_listing(response.body)) {
    fail_web_page(url, response, "a package listing");
  }
  return files;
}

std::string page_of(const std::string& project, const std::string& source) {
  const auto [address, query] = cut(source, "?");
  return fmt::format("{}{}{}/{}{}", address, address.ends_with('/') ? "" : "/", project,
                     query.empty() ? "" : "?", query);
}

/// The project's page, or with no project the source's own. None where there is no such page.
ListingPages fetch_page(Http& http, const std::string& source, const std::string& project,
                        const ListingPages& cached) {
  const auto url = project.empty() ? source : page_of(project, source);
  Request request{url,
                  {"Accept: application/vnd.pypi.simple.v1+json, "
                   "application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1, */*;q=0.01"},
                  {},
                  k_largest_page};
  const auto* unchanged = make_conditional(request, cached);
  const auto response = http.get(request);
  if (response.status == 304 && unchanged != nullptr) {
    return {*unchanged};
  }
  // devpi serves its short address only to the installers that it knows by name.
  if (response.status == 415 && !contains(source, "+simple")) {
    return fetch_page(http, page_of("+simple", source), project, cached);
  }
  if (response.status == 404) {
    return {};
  }
  // S3 says so in XML. A proxy that refuses does so in its own way.
  if (response.status == 403 && (contains(response.body, "<Code>AccessDenied") ||
                                 (response.body.empty() && response.proxy.empty()))) {
    return {{.state = State::forbidden}};
  }
  if (response.status != 200) {
    fail_status(url, response);
  }
  ListingPage page{.id = sha256(url),
                   .etag = response.header("etag"),
                   .files = files_on(response, url),
                   .is_private = http.has_login_for(url)};
  std::erase_if(page.files, [](const ListedFile& file) { return !is_http(file.url); });
  return {std::move(page)};
}

/// The older releases that were cached stay, behind the newest.
ListingPages releases_by_any_way(Network& network, const std::string& repository,
                                 const ListingPages& cached) {
  try {
    return fetch_releases(network, repository, cached);
  } catch (const Error& error) {
    auto pages = error.kind() == Error::Kind::offline
                     ? ListingPages()
                     : fetch_release_web_pages(network.http, repository);
    if (pages.empty()) {
      throw;
    }
    for (const auto& page : pages[0].state == State::whole ? ListingPages() : cached) {
      if (std::ranges::find(pages, page.id, &ListingPage::id) == pages.end()) {
        pages.push_back(page);
      }
    }
    return pages;
  }
}

class ListingFetch {
 public:
  ListingFetch(Network& network, const std::string& source, const std::string& project,
               bool is_whole)
      : m_network(network),
        m_source(source),
        m_project(project),
        m_is_whole(is_whole),
        m_is_github(source.starts_with("github:")),
        m_key(key_for("pages", is_whole ? "" : project)) {}

  Fetched run(Freshness freshness) {
    auto entry = cached();
    const auto fresh_for = m_is_github ? k_github_fresh : k_page_fresh;
    if (entry && freshness != Freshness::now &&
        (entry->age <= fresh_for || m_network.http.offline())) {
      const auto pages = decode_pages(entry->content, m_source);
      if (m_network.http.offline() || !depends_on_login(pages)) {
        return result(pages, {.may_be_stale = !m_network.http.offline()});
      }
    }
    if (!m_is_github) {
      return fetch(entry);
    }
    // GitHub asks for one request at a time. Of many jobs that start together, one asks for all.
    static std::mutex among_threads;
    const std::scoped_lock threads(among_threads);
    const auto processes = m_network.http.offline() ? Descriptor() : m_network.cache.lock("github");
    if (auto newer = m_network.cache.get(m_key);
        newer && (!entry || newer->age < entry->age) && newer->age <= fresh_for) {
      return result(decode_pages(std::move(newer->content), m_source), {});
    }
    return fetch(entry);
  }

 private:
  /// Only the server can say whether the present one opens them.
  bool depends_on_login(const ListingPages& pages) const {
    return !m_is_github && (std::ranges::any_of(pages, &ListingPage::is_private) ||
                            m_network.http.has_login_for(m_source) || has_secret(m_source));
  }

  std::string key_for(std::string_view kind, const std::string& name) const {
    return fmt::format(
        "{} {} {} {}", kind, m_source,
        m_network.http.mirrored(m_is_github ? "https://api.github.com/repos/" : m_source),
        m_is_github ? read_variable("WHLFIT_GITHUB_API") : name);
  }

  /// Earlier releases kept a listing under these, and --offline must still find it.
  Strings older_keys() const {
    return {key_for("listing", m_is_whole ? "" : m_project), key_for("listing", m_project)};
  }

  std::optional<Cache::Entry> cached() const {
    auto entry = m_network.cache.get(m_key);
    for (const auto& key : entry ? Strings() : older_keys()) {
      entry = entry ? entry : m_network.cache.get(key);
    }
    return entry;
  }

  Fetched fetch(const std::optional<Cache::Entry>& entry) {
    auto pages = entry ? decode_pages(entry->content, m_source) : ListingPages();
    try {
      pages = m_is_github
                  ? releases_by_any_way(m_network, m_source.substr(7), pages)
                  : fetch_page(m_network.http, m_source, m_is_whole ? "" : m_project, pages);
    } catch (const Error& error) {
      Outage outage{.source = shown_url(m_source),
                    .detail = error.what(),
                    .hint = error.hint(),
                    .status = error.status()};
      if (error.kind() == Error::Kind::refused && depends_on_login(pages)) {
        pages.clear();
      } else if (entry) {
        outage.cached_age = std::chrono::duration_cast<std::chrono::minutes>(entry->age);
      }
      return result(pages, {.outage = std::move(outage)});
    }
    // A link with a login or a query opens the file to whoever has it, and is seldom good for long.
    bool has_keys = false;
    for (auto& page : pages) {
      for (auto& file : page.files) {
        const auto plain = m_network.http.keep_credentials(file.url);
        has_keys = has_keys || plain != file.url || contains(plain, "?");
        file.url = m_network.http.unmirrored(plain);
      }
    }
    for (const auto& key : older_keys()) {
      m_network.cache.drop(key);
    }
    if (has_keys) {
      m_network.cache.drop(m_key);
    } else {
      m_network.cache.put(m_key, encode_pages(pages, m_source));
    }
    return result(pages, {});
  }

  Fetched result(const ListingPages& pages, Fetched fetched) const {
    const auto state = pages.empty() ? State::whole : pages[0].state;
    if (pages.empty() || state == State::forbidden) {
      fetched.page = pages.empty() ? Fetched::Page::missing : Fetched::Page::forbidden;
    }
    if (state == State::one_of_newest && !fetched.outage) {
      fetched.outage = {
          .source = m_source,
          .detail = "GitHub's API did not answer, so only the newest releases were read",
          .hint = "Set GH_TOKEN or GITHUB_TOKEN for a higher limit.",
          .has_newest = true};
    }
    std::set<std::string_view> seen;
    for (const auto& page : pages) {
      for (const auto& file : page.files) {
        if ((m_is_whole || project_of(file.url) == m_project) && seen.insert(file.url).second) {
          fetched.listing.push_back(file);
        }
      }
    }
    return fetched;
  }

  Network& m_network;
  const std::string& m_source;
  const std::string& m_project;
  bool m_is_whole;
  bool m_is_github;
  std::string m_key;
};

}  // namespace

bool lists_all_projects_together(std::string_view source) {
  const auto address = cut(source, "?").first;
  return source.starts_with("github:") || address.ends_with(".html") || address.ends_with(".htm") ||
         address.ends_with(".json") || address.ends_with(".txt");
}

Fetched fetch_listing(Network& network, const std::string& source, const std::string& project,
                      bool is_whole, Freshness freshness) {
  return ListingFetch(network, source, project, is_whole).run(freshness);
}

}  // namespace whlfit
