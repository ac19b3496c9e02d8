#include "whlfit/gather/index/source_reader.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/encoding.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/gather/index/github.hpp"
#include "whlfit/gather/index/remote.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/candidate.hpp"

#include <algorithm>
#include <mutex>
#include <string>
#include <utility>

namespace whlfit {

namespace {

bool is_remote(const std::string& location) {
  return is_http(location) || location.starts_with("github:");
}

/// A folder of wheels, a wheel, an exported index, a page or a file of URLs.
Listing read_local_source(const std::string& path) {
  Listing listing;
  if (is_folder(path)) {
    for (const auto& name : list_folder(path)) {
      if ((name.ends_with(".whl") || is_source_archive(name)) && !name.starts_with('.')) {
        listing.push_back({file_url(join_path(path, name))});
      }
    }
    return listing;
  }
  if (path.ends_with(".whl")) {
    return {{file_url(path)}};
  }
  auto text = read_text_file(path, 256 * k_mib);
  const auto start = trim(text).substr(0, 1);
  if (start == "{") {
    return parse_simple_json(JsonView::parse(text, path), file_url(path));
  }
  return start == "<" ? parse_links(text, file_url(path))
                      : parse_url_list(normalise_typed_text(std::move(text)), path);
}

/// What a local simple repository has in the project's own folder.
Listing read_project_folder(const std::string& path, const std::string& project) {
  const auto inner = join_path(path, project);
  if (!is_folder(inner)) {
    return {};
  }
  auto listing = read_local_source(is_file(inner + "/index.html") ? inner + "/index.html" : inner);
  std::erase_if(listing, [&](const ListedFile& file) { return project_of(file.url) != project; });
  return listing;
}

}  // namespace

Fetched SourceReader::read_page(const std::string& location, const std::string& project,
                                bool is_whole, Freshness freshness) {
  const auto fetch_anew = [&] {
    return is_remote(location) ? fetch_listing(m_network, location, project, is_whole, freshness)
                               : Fetched{read_local_source(local_path(location))};
  };
  if (project.empty()) {
    return fetch_anew();
  }
  const auto key = is_whole ? location : location + " " + project;
  std::unique_lock lock(m_mutex);
  if (const auto known = m_pages.find(key);
      known == m_pages.end() ||
      (freshness == Freshness::now && known->second.fetched.may_be_stale)) {
    lock.unlock();
    Remembered page{fetch_anew()};
    for (auto& file : std::exchange(page.fetched.listing, {})) {
      page.by_project[project_of(file.url)].push_back(std::move(file));
    }
    lock.lock();
    m_pages.insert_or_assign(key, std::move(page));
  }
  auto& page = m_pages.at(key);
  auto fetched = page.fetched;
  fetched.listing = page.by_project[project];
  return fetched;
}

bool SourceReader::says_forbidden_of_missing(const Source& source) const {
  const auto* publisher = m_rules.publisher_of(source.location);
  return has(source.ignored_statuses, 403) ||
         (publisher != nullptr && publisher->forbidden_means_missing);
}

Fetched SourceReader::read_project(const Source& source, const std::string& project,
                                   Freshness freshness) {
  const auto& location = source.location;
  auto own = read_page(location, project, false, freshness);
  if (own.page == Fetched::Page::forbidden && says_forbidden_of_missing(source)) {
    own.page = Fetched::Page::missing;
  }
  if (own.outage && has(source.ignored_statuses, own.outage->status)) {
    own = {.page = Fetched::Page::missing};
  }
  // Many a server hides from strangers that it has a project.
  if (source.needs_login && own.page == Fetched::Page::missing && !own.outage &&
      !m_network.http.has_login_for(location) && !m_network.http.offline()) {
    own.outage = {shown_url(location), "uv is set always to log in there, and no login is given",
                  "Put it in ~/.netrc, or in UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD."};
  }
  const auto address = cut(location, "?").first;
  const bool is_repository = source.layout == Source::Layout::repository ||
                             contains(address, "/simple") || contains(address, "+simple");
  if (own.outage || own.page == Fetched::Page::there ||
      (own.page == Fetched::Page::missing && is_repository)) {
    return own;
  }
  // It may be a page of links. And a bucket whose root can be read forbids only what it lacks.
  auto root = read_page(location, project, true, freshness);
  if (own.page == Fetched::Page::forbidden && root.page == Fetched::Page::missing && !root.outage) {
    root.page = own.page;
  }
  if (root.page == Fetched::Page::there && !root.outage) {
    own.listing = is_repository ? Listing() : std::move(root.listing);
    own.page = own.listing.empty() ? own.page : Fetched::Page::there;
    own.may_be_stale = own.may_be_stale || root.may_be_stale;
    return own;
  }
  if (root.page == Fetched::Page::forbidden && !says_forbidden_of_missing(source)) {
    root.outage = forbidden_outage(location);
  }
  return root;
}

Fetched SourceReader::read(const Source& source, const std::string& project, Freshness freshness) {
  const auto& location = source.location;
  if (is_remote(location) && !project.empty() && source.layout != Source::Layout::links &&
      !lists_all_projects_together(location)) {
    return read_project(source, project, freshness);
  }
  auto fetched = read_page(location, project, true, freshness);
  if (fetched.page == Fetched::Page::forbidden && !says_forbidden_of_missing(source)) {
    fetched.outage = forbidden_outage(location);
  }
  if (!is_remote(location) && !project.empty()) {
    auto listing = read_project_folder(local_path(location), project);
    fetched.listing.insert(fetched.listing.begin(), listing.begin(), listing.end());
  }
  if (fetched.outage && !m_network.http.offline()) {
    auto guesses = source.guesses;
    std::erase_if(guesses, [&](const std::string& url) {
      return std::ranges::find(fetched.listing, url, &ListedFile::url) != fetched.listing.end();
    });
    append(fetched.listing, existing_among(m_network.http, guesses));
  }
  fetched.page = fetched.listing.empty() ? Fetched::Page::missing : Fetched::Page::there;
  return fetched;
}

Outage forbidden_outage(const std::string& location) {
  return {shown_url(location), "it answered with HTTP status 403",
          "If it needs a password, put that in ~/.netrc."};
}

}  // namespace whlfit
