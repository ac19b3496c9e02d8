// Why no listed wheel was chosen.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/shortlist.hpp"

#include <vector>

namespace whlfit {

/// Either `no-wheel` and then its obstacle, or the outages that leave the question open. `rejected`
/// is nearest first.
Findings explain_no_wheel(const Requirement& requirement, const Shortlist& shortlist,
                          const ProjectListing& listing, const std::vector<Rejection>& rejected,
                          const Judge& judge);

}  // namespace whlfit
