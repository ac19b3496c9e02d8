// Picks the best wheel for one requirement, and looks inside it before recommending it.
//
// The shortlist's wheels are opened in order. One that fails is passed over. One with a warning is
// kept while a few more are tried. Where none passes, the nearest of those that only their names
// spoke against are opened too, since names lie in both directions.

#pragma once

#include "whlfit/base/error.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/assess.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/ranking.hpp"
#include "whlfit/solve/shortlist.hpp"
#include "whlfit/solve/supply.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

/// For a caller that gets on with a downloaded wheel while its libraries are read, which may take
/// seconds.
struct FavouriteWatcher {
  std::function<void(const Candidate&, const Strings& extras)> on_download;
  std::function<void()> on_doubt;  ///< It does not fit outright after all.
};

class Resolver {
 public:
  /// `always` holds for every requirement, besides its own options.
  Resolver(Supply& supply, ShortlistOptions always)
      : m_supply(supply),
        m_official_only(always.official_only),
        m_prefers_default_index(always.prefers_default_index) {}

  enum class Effort : uint8_t { trust_names, second_look };
  struct Options {
    ShortlistOptions shortlist;
    Effort effort = Effort::trust_names;
    /// The first wheel that is very likely to be chosen is downloaded, and read from the disk. A
    /// read from afar would take some twenty requests, before the download that follows anyway.
    bool downloads_favourite = false;
    FavouriteWatcher watcher;
    /// May turn a wheel down by its metadata, before its libraries are read.
    std::function<std::optional<Problem>(const Candidate&)> objection;
  };

  /// With no choice, the findings name the obstacle; add_alternatives adds what would help. A wheel
  /// is chosen even where it inherits a failure from torch, so the caller must mind the findings'
  /// verdict. The judge's target must have a Python. Throws where a source is no source.
  Resolution resolve(const Requirement& requirement, const Judge& judge, const Options& options);

  /// All the requirements that are to be installed together.
  void expect(std::vector<Requirement> named) { m_named = std::move(named); }

  /// The answer has no room for a wheel's dependencies, so one that stands alone is preferred.
  void expect_one_url_each() { m_gives_one_url_each = true; }
  bool gives_one_url_each() const { return m_gives_one_url_each; }

  /// From now on, a wheel that a server fails to deliver is no reason to take an older version.
  void expect_install() { m_will_install = true; }

  /// Leaves a wheel out from now on, after its whole file was found wanting.
  void exclude(const std::string& url, const Problem& reason) {
    m_excluded.insert_or_assign(url, reason);
  }

  Supply& supply() const { return m_supply; }
  bool official_only() const { return m_official_only; }

 private:
  /// A candidate after it has been opened as far as it deserves.
  struct Opened {
    enum class Search : uint8_t { may_go_on, ends_if_best, ends };

    Candidate candidate;
    WheelAssessment assessment;
    Search search = Search::may_go_on;
  };

  bool is_favourite(const Candidate& candidate, const Judge& judge, const Strings& extras) const;
  /// For a package that `user` needs. Has no choice where that one needs `user` in turn.
  Resolution resolve_beside(const Candidate& user, const Requirement& requirement,
                            const Judge& judge) const;
  Resolution resolve_as_listed(const Requirement& requirement, const Judge& judge, Options options);
  Problems placeholders_in_the_way(const Candidate& candidate, const Strings& extras,
                                   const Judge& judge) const;
  Opened open(Candidate candidate, const Judge& judge, const Strings& extras);
  Opened after_error(const Error& error, Candidate candidate, const Judge& judge,
                     const Strings& extras);
  std::optional<Opened> choose(const std::vector<Contender>& contenders, const Strings& extras,
                               const Judge& judge, Resolution& resolution);
  std::optional<Opened> look_again(const Listing& listing, const Strings& extras,
                                   const Judge& judge, ShortlistOptions options,
                                   std::vector<Rejection>& rejected);
  void conclude(Resolution& resolution, Opened opened, const Strings& extras, const Judge& judge);

  Supply& m_supply;
  bool m_official_only;
  bool m_prefers_default_index;
  bool m_will_install = false;
  bool m_gives_one_url_each = false;
  std::vector<Requirement> m_named;
  Strings m_users;    ///< The packages for whose sake it resolves.
  Options m_options;  ///< Of the requirement at hand.
  std::map<std::string, Problem> m_excluded;
};

/// Who published a candidate, and whether they have withdrawn it.
Problems about_publication(const Candidate& candidate);

}  // namespace whlfit
