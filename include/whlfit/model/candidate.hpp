// Wheels as indexes list them.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/pep/wheel_name.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct ListedFile {
  std::string url;  ///< Without a fragment, and before any mirror is applied.
  std::string sha256;
  uint64_t size = 0;
  std::string requires_python;
  bool has_metadata = false;          ///< METADATA is served at the URL plus ".metadata".
  std::optional<std::string> yanked;  ///< The reason, which may be empty.
  bool from_default_index = false;    ///< Where projects publish their own wheels.
  bool from_built_in_source = false;
  /// The installer takes a file with more of it before any other, whatever their versions.
  size_t precedence = 0;
  /// The versions whose sources, on another index, the installer builds instead if any will do.
  std::vector<Version> rival_sources;

  bool gives_way_for(const Specifier& wanted) const {
    return std::ranges::any_of(rival_sources,
                               [&](const Version& one) { return wanted.allows(one); });
  }
};

using Listing = std::vector<ListedFile>;

struct ListedSources {
  ListedFile file;
  Version version;
  bool is_found_by_name = false;  ///< The installer looks there with no option.
};

/// A source that did not answer.
struct Outage {
  std::string source;  ///< Empty where no installer is at hand to say which index to ask.
  std::string detail;  ///< What the failed request said.
  std::string hint;
  std::optional<std::chrono::minutes> cached_age;  ///< Of the listing that is used in its place.
  bool has_newest = false;                         ///< Only its older files could not be listed.
  int status = 0;                                  ///< HTTP's, where a server gave one.

  bool operator==(const Outage&) const = default;
};

/// Which of a project's sources to ask.
enum class Scope : uint8_t {
  all,
  installer,    ///< Only where pip or uv would look.
  every_torch,  ///< Of sources that have a page for each CUDA, all pages, unless an option names
                ///< the torch.
};

/// The wheels of one project, from all of its sources.
struct ProjectListing {
  Listing files;
  std::vector<Outage> outages;
  Strings sources;             ///< Those that were asked.
  bool ends_at_first = false;  ///< uv's later indexes were not, since an earlier one has it.
  std::vector<ListedSources> source_archives;

  bool has_sources_within(const Specifier& specifier) const {
    return std::ranges::any_of(source_archives,
                               [&](const auto& one) { return specifier.allows(one.version); });
  }
};

struct Publication {
  enum class By : uint8_t { own_project, third_party, local_file };

  By by = By::third_party;
  std::string publisher;  ///< Empty where there is no name to give.
  std::string release;    ///< The tag of a GitHub release.

  bool is_official() const { return by == By::own_project; }
};

/// A listed wheel whose name parses, with what that name and the rules tell.
struct Candidate {
  ListedFile listed;
  Publication publication;
  WheelFacts facts;
  std::string copy;  ///< The download that the facts were read from, if any.
  /// The wheels that would come with it, and that it takes libraries from.
  std::vector<Candidate> lenders;

  const WheelName& file() const { return facts.file.value(); }
  /// A source that the user named needs none: naming it was that.
  bool needs_consent() const { return !publication.is_official() && listed.from_built_in_source; }
};

/// How much of a wheel a verdict rests on.
enum class Basis : uint8_t { name, metadata, binary };

}  // namespace whlfit
