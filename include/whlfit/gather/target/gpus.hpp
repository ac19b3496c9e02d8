#pragma once

#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"

#include <string>

namespace whlfit {

/// Lists the driver and the visible GPUs, in a child that works while the caller does.
class GpuQuery {
 public:
  /// `ask_driver` passes over NVML, which is faster but does not show whether CUDA starts.
  explicit GpuQuery(bool ask_driver = false);
  /// Leaves the target without GPUs where there is no driver, or it fails or hangs.
  void finish(Environment& target);

 private:
  Child m_child;
};

/// `--gpu`: "sm_90", "9.0" or a name such as "RTX-4090".
Gpu parse_gpu(const std::string& text);

}  // namespace whlfit
