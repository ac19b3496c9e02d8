// Which builds of torch would work on a machine.

#pragma once

#include "whlfit/judge/assess.hpp"
#include "whlfit/model/causes/project.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/solve/supply.hpp"

#include <string>
#include <vector>

namespace whlfit {

/// Whether the judge finds no fault in it on the target's Python, glibc, driver and GPUs.
bool suits_machine(const Torch& torch, const Environment& target, const Knowledge& rules);

/// Every known build that does. The newest release comes first, and within a release PyPI's
/// build, then the newest CUDA.
std::vector<Torch> suitable_torches(const Environment& target, const Knowledge& rules);

/// The same, those nearest to the target's own torch first, and without that one.
std::vector<Torch> other_suitable_torches(const Environment& target, const Knowledge& rules);

/// Whether the specifier allows it, with or without the label that PyPI's builds leave out.
bool allows_build(const Specifier& asked, const TorchBuild& torch);

/// Those that suit the machine and that `asked` allows, best first. `channel` keeps them to one of
/// torch's own indexes, such as "cpu". Where none suits, it is the one that would be installed
/// anyway, so that the judge can say why.
std::vector<Torch> torches_within(const Specifier& asked, std::string channel,
                                  const Environment& target, const Knowledge& rules);

/// What pinned lines ask of torch, as far as the rules know.
std::vector<Demand> torch_pins_in(const std::vector<Requirement>& lines, const Knowledge& rules);

/// The file of the target's torch, with its metadata. Its libraries are judged by the history.
Resolution find_torch_wheel(Supply& supply, const Judge& judge);

/// The answer to `resolve torch`: the best build that is listed, or the one that an option names.
ResolveReport resolve_torch(const Specifier& asked, const std::string& channel, Supply& supply,
                            const Judge& judge);

}  // namespace whlfit
