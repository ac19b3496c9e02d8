// The table of `index matrix`. Each cell is an environment, and the judge says whether a wheel's
// name passes there. The target's own cell is judged on the target, with its glibc and GPUs.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/specifier.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// For the newest version, or every one that `versions` allows where that is not empty.
Matrix make_matrix(const std::vector<Candidate>& wheels, const std::string& package,
                   const Specifier& versions, const Judge& judge);

}  // namespace whlfit
