// The order in which wheels that pass are preferred, and in which those that fail came near.

#pragma once

#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"

#include <cstddef>
#include <vector>

namespace whlfit {

/// A wheel that nothing in its name speaks against.
struct Contender {
  Candidate candidate;
  size_t tag_priority = 0;  ///< The installers' own order of tags; lower is better.
  size_t doubts = 0;        ///< Warnings that its name and the rules give.
};

/// The newest version first. Within a version, by the fields of Rank in ranking.cpp, in their
/// order.
void put_best_first(std::vector<Contender>& contenders, const Environment& target);

/// Keeps the few that came nearest to fitting, nearest first.
void keep_nearest(std::vector<Rejection>& rejected);

}  // namespace whlfit
