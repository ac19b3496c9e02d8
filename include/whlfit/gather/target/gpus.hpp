#pragma once

#include "whlfit/gather/target/gather.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"

#include <optional>

namespace whlfit {

/// Lists the driver and the visible GPUs, in a child that works while the caller does.
class GpuQuery {
 public:
  explicit GpuQuery(GpuLook look);

  /// A driver that fails, crashes or hangs is recorded with its error.
  void finish(Environment& target);

 private:
  std::optional<Child> m_child;  ///< Not started on a machine with no driver.
};

}  // namespace whlfit
