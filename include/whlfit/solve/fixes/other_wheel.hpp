// Whether another wheel of a package would help, and how to get it, with no listing.

#pragma once

#include "whlfit/model/action.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/finding.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <string>

namespace whlfit {

/// Whether it lies in the machine or in torch, so that every wheel of the package would have it.
bool outlasts_any_wheel(const Problem& problem);

/// Whether another wheel of the same package might not have the problem.
bool is_cured_by_another_wheel(const Finding& finding);

/// Puts `fixes` first in each finding that another wheel would cure.
void offer_another_wheel(Findings& findings, const Actions& fixes);

/// Where the `environment` says that the torch under this wheel must change, says so in place of
/// any other wheel for the present torch. Returns whether it did.
bool wait_for_other_torch(WheelReport& wheel, const Findings& environment);

/// How to get another build, unless all of them would fail with this torch.
Actions other_builds_of(const WheelReport& wheel, const Environment& target,
                        const Knowledge& rules);
/// Before the finding's own, but after the change from a CPU torch, which is then what is wrong.
void put_first(const Actions& fixes, Finding& finding);

/// For a package such as CuPy, whose build for torch's CUDA has another name.
Actions builds_for_own_cuda(const std::string& package, const Environment& target,
                            const Knowledge& rules);
/// Whether no wheel of that name can serve the target's GPUs, which are AMD's.
bool has_no_build_for_amd(const std::string& package, const Environment& target,
                          const Knowledge& rules);
/// What the rules advise for the package on such a system, where no wheel is found.
Actions advice_for(const std::string& package, const Environment& target, const Knowledge& rules);
/// The rules must have that build of the package.
ChangePackages build_for_cuda(const std::string& package, uint64_t major, const Knowledge& rules);

}  // namespace whlfit
