#include "whlfit/app/install/halves.hpp"

#include "whlfit/app/install/outlook.hpp"
#include "whlfit/app/install/plan.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/importing.hpp"
#include "whlfit/model/causes/install.hpp"
#include "whlfit/model/causes/supply.hpp"
#include "whlfit/model/change.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/solve/holds.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {
namespace {

/// The package stays, so its half is held.
Harm harm_of_new_half(const Change& half, const VersionConflict& pin) {
  Harm harm{{NeedsWhatIsHeld{half.name + " " + half.to, pin}, Certainty::certain}, half.name};
  if (half.is_dependency) {
    harm.cure = pin;
  } else {
    harm.limit = pin.allowed;
  }
  return harm;
}

bool are_together_now(const PinBroken& pin, const InstallWork& work) {
  const auto& target = work.target();
  const auto* package = target.package(pin.user);
  const auto allowed =
      package != nullptr ? pin_on_other_half(*package, pin.package, target.markers(), work.rules())
                         : std::nullopt;
  return allowed && allowed->allows(pin.have);
}

bool is_version_left_open(const std::string& name, const InstallWork& work) {
  const auto wanted = std::ranges::find(work.job.wanted, name, &Requirement::name);
  return wanted != work.job.wanted.end() && wanted->url.empty() && !wanted->specifier.pinned();
}

/// The package changes, so its half follows it, unless the user has said which version to take.
std::optional<Harm> harm_of_new_package(const PinBroken& pin, Plan& plan, const InstallWork& work) {
  const Problem error(pin, Certainty::certain);
  const auto* half = plan.package(pin.package);
  if (half == nullptr && !are_together_now(pin, work)) {
    return std::nullopt;
  }
  if (half == nullptr || half->change.is_dependency) {
    // With hashes, nothing may come that the file does not list.
    return Harm{
        .problem = error,
        .package = pin.user,
        .along = work.job.requirements.requires_hashes ? "" : pin.package + pin.allowed.str()};
  }
  if (is_version_left_open(pin.package, work)) {
    auto of_wheel = pin;
    of_wheel.is_of_wheel = true;
    return Harm{
        .problem = {of_wheel, Certainty::certain}, .package = pin.package, .limit = pin.allowed};
  }
  plan.problems.emplace_back(pin, Certainty::possible);
  return std::nullopt;
}

}  // namespace

std::optional<Harm> judge_halves(Plan& plan, const std::vector<WheelFacts>& facts,
                                 const Assessment& assessment, const InstallWork& work) {
  const auto parted = halves_parted_by(plan.changes(), work.target(), work.rules());
  for (size_t index = 0; index < facts.size(); ++index) {
    const auto& change = plan.packages[index].change;
    if (const auto pin = std::ranges::find(parted, change.name, &VersionConflict::package);
        pin != parted.end() && !facts[index].binary_list().empty()) {
      return harm_of_new_half(change, *pin);
    }
    for (const auto& problem : assessment.wheels[index].problems) {
      const auto* pin = problem.as<PinBroken>();
      if (auto harm = pin != nullptr && pin->user_version ? harm_of_new_package(*pin, plan, work)
                                                          : std::nullopt) {
        return harm;
      }
    }
  }
  return std::nullopt;
}

}  // namespace whlfit
