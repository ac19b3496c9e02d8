#pragma once

#include "whlfit/io/network.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

struct Fetched {
  Listing listing;
  /// Why the source did not answer. The listing is then the cached one, if there was any.
  std::optional<Outage> outage;
};

enum class Freshness : uint8_t { recent, now };

/// Whether it is a page of links or GitHub's releases, and so surely has no page for each project.
bool lists_all_projects_together(std::string_view source);

/// `source` is `github:OWNER/REPO`, a simple repository or a page of links. A recent cached
/// listing serves without a request, where that is fresh enough. A source that lists all projects
/// together gives them all.
Fetched fetch_listing(Network& network, const std::string& source, const std::string& project,
                      Freshness freshness, const Knowledge& rules);

}  // namespace whlfit
