// From a listing to candidates in order of preference, by names and rules alone.

#pragma once

#include "whlfit/gather/index/sources.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"

#include <optional>
#include <vector>

namespace whlfit {

struct Shortlist {
  struct Entry {
    Candidate candidate;
    size_t tag_priority = 0;
    Findings doubts;
  };

  std::vector<Entry> entries;  ///< Best first.
  std::vector<Rejection> rejected;
  size_t listed = 0;              ///< Wheels of the project, of any version.
  std::optional<Version> newest;  ///< Of those that the requirement allows.
};

struct ShortlistOptions {
  bool official_only = false;
  bool any_major = false;
};

Shortlist make_shortlist(const ProjectListing& listing, const Requirement& requirement,
                         const Environment& target, ShortlistOptions options);

/// Whether its name, or the rules, say which torch it is for.
bool names_its_torch(const Candidate& candidate);

/// Keeps the few that came nearest to fitting, nearest first.
void keep_nearest(std::vector<Rejection>& rejected);

}  // namespace whlfit
