// What a library that fails means for its package. Counting each as needed fails healthy packages,
// and following imports alone misses the core of those that load it lazily or under `try`.
//
// So it fails the package where one of these holds:
//
// - It is the member of its family that is for this target.
// - The import surely gets to it.
// - It is for another torch or NumPy, in a package that is built on that.
// - None of the package's modules loads, or none of those that use its torch.
// - It is the package's only way to the target's GPU.
//
// Otherwise it is a part, which the package can be imported without.

#pragma once

#include "whlfit/judge/loading/trials.hpp"

#include <cstdint>
#include <vector>

namespace whlfit {

enum class Importance : uint8_t {
  none,      ///< Not for this target, or only needed by a sibling that says the same.
  plug_in,   ///< It fails, and nothing is seen to use it.
  part,      ///< It fails, and so will whatever asks for it.
  doubtful,  ///< It fails, and the import may need it.
  variant,   ///< It loads, and so may others of its family.
  required,
};

/// One for each trial. `declares_torch` is whether its metadata, name or rules tie it to torch.
std::vector<Importance> weigh_trials(const std::vector<Trial>& trials, bool declares_torch,
                                     const ImportScene& scene, CodeOnDemand& code);

}  // namespace whlfit
