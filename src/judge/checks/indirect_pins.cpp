#include "whlfit/judge/checks/indirect_pins.hpp"

#include "whlfit/model/causes/project.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/specifier.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

Specifier pin_of_torch_on(const std::string& name, const Environment& target,
                          const Knowledge& rules) {
  Specifier pin;
  if (const auto* torch = target.package(k_torch)) {
    for (const auto& line : target.requirements_on(name, torch->requires_dist)) {
      pin.add(line.specifier);
    }
  } else if (const auto* release = rules.torch.release(target.torch->version);
             release != nullptr && name == k_triton && target.torch->cuda &&
             *target.arch == "x86_64") {
    pin = release->triton;
  }
  return pin;
}

}  // namespace

Problems judge_indirect_pins(const WheelFacts& facts, const Environment& target,
                             const Knowledge& rules) {
  // An install holds torch's packages itself.
  if (!target.torch || facts.is_installed() || facts.name() == k_torch || target.is_judged_again) {
    return {};
  }
  Strings lines;
  std::ranges::copy_if(facts.requires_dist(), std::back_inserter(lines),
                       [&](const std::string& line) {
                         const auto name = project_required_by(line);
                         return name == k_triton || rules.cuda.brings_libraries(name) ||
                                !rules.package(name).torch_for.empty();
                       });
  for (const auto& need :
       lines.empty() ? std::vector<Requirement>() : applicable(lines, target.markers())) {
    if (const auto have = target.version_of(need.name); have && need.specifier.allows(*have)) {
      continue;
    }
    const auto pin = pin_of_torch_on(need.name, target, rules);
    auto both = pin;
    both.add(need.specifier);
    if (!pin.empty() && !both.can_be_met()) {
      return {{PinMovesTorch{need.str(), need.name + pin.str(), true}, Certainty::possible}};
    }
    const auto& table = rules.package(need.name).torch_for;
    const auto pinned = need.specifier.pinned();
    if (const auto row = pinned ? table.find(pinned->without_local()) : table.end();
        row != table.end() && !row->second.allows(target.torch->version)) {
      return {{PinMovesTorch{need.str(), std::string(k_torch) + row->second.str()},
               Certainty::possible}};
    }
  }
  return {};
}

}  // namespace whlfit
