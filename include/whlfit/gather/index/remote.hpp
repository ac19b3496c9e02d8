#pragma once

#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

struct Fetched {
  /// Buckets such as S3's say `forbidden` of a page that they lack.
  enum class Page : uint8_t { there, missing, forbidden };

  Listing listing;
  /// Why the source did not answer. The listing is then the cached one, if there was any.
  std::optional<Outage> outage;
  Page page = Page::there;
  bool is_passed_over = false;  ///< An earlier index settled the matter.
  bool may_be_stale = false;    ///< It is from the cache, and the server was not asked.
};

enum class Freshness : uint8_t { recent, now };

/// Whether it is a page of links or GitHub's releases, and so surely has no page for each project.
bool lists_all_projects_together(std::string_view source);

/// `source` is `github:OWNER/REPO`, a simple repository or a page of links. Fetches the project's
/// own page, or else `source` itself, with all projects. A recent cached listing serves without a
/// request, where that is fresh enough.
Fetched fetch_listing(Network& network, const std::string& source, const std::string& project,
                      bool is_whole, Freshness freshness);

}  // namespace whlfit
