// From what the loader misses to why. A thousand missing symbols usually have one cause, such as
// another torch release, and a library that is too old is often one that hides a better copy.

#pragma once

#include "whlfit/judge/loading/loader.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

namespace whlfit {

/// `process` is the one that the failing libraries were opened in, as it was before. `needs` are
/// what they need of torch.
Problems explain_failures(const LoadResult& result, const Process& process, const TorchNeeds& needs,
                          const Environment& target, const Knowledge& rules);

}  // namespace whlfit
