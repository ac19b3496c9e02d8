// From a listing to candidates in order of preference, by names and rules alone.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/ranking.hpp"
#include "whlfit/solve/supply.hpp"

#include <cstddef>
#include <optional>
#include <vector>

namespace whlfit {

struct Shortlist {
  std::vector<Contender> contenders;  ///< Best first.
  std::vector<Rejection> rejected;
  size_t listed = 0;              ///< Wheels of the project, of any version.
  std::optional<Version> newest;  ///< Of those that the requirement allows.
  bool leaves_out_older_majors = false;
};

struct ShortlistOptions {
  bool official_only = false;
  /// A bare name otherwise means the newest major version, since an older one is another interface.
  bool any_major = false;
  /// Beside the default index's torch, its other wheels come before their like from elsewhere.
  bool prefers_default_index = false;
};

/// For a requirement with a URL. Throws where that is not a wheel's.
Candidate named_by_user(const Requirement& requirement, Supply& supply, const Knowledge& rules);

/// The judge's target must have a Python.
Shortlist make_shortlist(const Listing& listing, const Requirement& requirement, const Judge& judge,
                         ShortlistOptions options);

/// Whether any listed name suits the target. It is far cheaper than resolving.
bool has_likely_wheel(const Requirement& requirement, Supply& supply, const Judge& judge,
                      bool official_only);

/// What rules a sound candidate out: another installed package's pin, or --official-only.
Problems objections_to(const Candidate& candidate, const Judge& judge, ShortlistOptions options);

}  // namespace whlfit
