#include "whlfit/gather/index/pages.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/base/url.hpp"
#include "whlfit/gather/index/formats.hpp"
#include "whlfit/io/http.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// Each start of the source's address, longest first, as it begins a JSON string, and its mark. No
/// JSON holds that control character.
std::vector<std::pair<std::string, std::string>> marks_for(const std::string& source) {
  const auto address = std::string(cut(source, "?").first) + "/";
  std::vector<std::pair<std::string, std::string>> marks;
  for (size_t end = is_http(address) ? address.size() : 0; end > address.find("://") + 3; --end) {
    if (address[end - 1] == '/') {
      marks.emplace_back("\"" + address.substr(0, end), fmt::format("\"\x01{}\x01", end));
    }
  }
  return marks;
}

}  // namespace

std::string encode_pages(const ListingPages& pages, const std::string& source) {
  auto text = json_text(json_array(pages, [](const ListingPage& page) {
    auto json = to_simple_json(page.files);
    json.update({{"id", page.id},
                 {"etag", page.etag},
                 {"next", page.next},
                 {"state", page.state},
                 {"private", page.is_private}});
    return json;
  }));
  for (const auto& [start, mark] : marks_for(source)) {
    text = replace_all(text, start, mark);
  }
  return text;
}

ListingPages decode_pages(std::string text, const std::string& source) {
  for (const auto& [start, mark] : marks_for(source)) {
    text = replace_all(text, mark, start);
  }
  ListingPages pages;
  for (const auto& row : JsonView::parse(text, "the cache").items()) {
    pages.push_back({row["id"].text(), row["etag"].text(), row["next"].text(),
                     parse_simple_json(row, "file:///"),
                     static_cast<ListingPage::State>(row["state"].number()),
                     row["private"].flag()});
  }
  return pages;
}

const ListingPage* make_conditional(Request& request, const ListingPages& cached) {
  const auto page = std::ranges::find(cached, sha256(request.url), &ListingPage::id);
  if (page == cached.end() || page->etag.empty()) {
    return nullptr;
  }
  request.headers.push_back("If-None-Match: " + page->etag);
  return &*page;
}

}  // namespace whlfit
