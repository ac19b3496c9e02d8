#pragma once

#include "whlfit/gather/index/formats.hpp"
#include "whlfit/io/network.hpp"
#include "whlfit/model/finding.hpp"

#include <optional>
#include <string>

namespace whlfit {

struct Fetched {
  Listing listing;
  /// Why the source did not answer. The listing is then the cached one, if there was any.
  std::optional<Finding> outage;
};

/// `source` is `github:OWNER/REPO`, a simple repository or a page of links. A recent cached
/// listing serves without a request, unless `refresh` is set.
Fetched fetch_listing(Network& network, const std::string& source, const std::string& project,
                      bool refresh);

}  // namespace whlfit
