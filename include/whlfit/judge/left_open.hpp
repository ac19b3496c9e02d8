// Where the target has a part that whlfit has no record or model of, what the loader made of that
// part is taken back, and a problem says that it is open.

#pragma once

#include "whlfit/judge/loading/package_import.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/judge/wheel_work.hpp"

namespace whlfit {

/// The history has only CUDA and CPU builds.
bool can_compare_with_torch(const TorchNeeds& needs, const WheelWork& work);

/// Keeps only what is wrong whatever the torch. No missing symbol stays, and no remark.
void leave_torch_open(const TorchNeeds& needs, PackageImport& import, WheelWork& work);

void leave_gpu_dlls_open(const TorchNeeds& needs, PackageImport& import, WheelWork& work);

/// musl's loader has other rules, so only a need for glibc itself is certain.
void leave_musl_open(PackageImport& import, WheelWork& work);

}  // namespace whlfit
