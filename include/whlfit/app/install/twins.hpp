// NVIDIA's wheels of cuDNN, NCCL and some others have the same paths for each CUDA major. A twin
// that stays after its files were overwritten is damaged, and removing it later would damage torch.
#pragma once

#include "whlfit/app/install/plan.hpp"

#include <vector>

namespace whlfit {

/// The installed twins that the plan overwrites, and that no package has any use for.
std::vector<Distribution> needless_twins(const Plan& plan, const InstallWork& work);

/// Call it once the journal has their files.
void remove_twins(const Plan& plan);

}  // namespace whlfit
