// The pages of a listing, as they are fetched and cached.

#pragma once

#include "whlfit/base/bytes.hpp"
#include "whlfit/io/http.hpp"
#include "whlfit/model/candidate.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace whlfit {

constexpr uint64_t k_largest_page = 128 * k_mib;

struct ListingPage {
  enum class State : uint8_t { whole, forbidden, one_of_newest };

  std::string id;  ///< The hash of its URL, which may hold a token.
  std::string etag;
  std::string next;
  Listing files;
  State state = State::whole;
  bool is_private = false;  ///< It was fetched with a login.
};

using ListingPages = std::vector<ListingPage>;

/// What the URLs have in common with that of `source` is left out, as a token may stand in it.
std::string encode_pages(const ListingPages& pages, const std::string& source);
ListingPages decode_pages(std::string text, const std::string& source);

/// Adds the ETag of the cached page, which is returned for the case that it has not changed.
const ListingPage* make_conditional(Request& request, const ListingPages& cached);

}  // namespace whlfit
