#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

struct LockRequest {
  Strings projects;    ///< Files or folders.
  std::string output;  ///< Only read here, for the pins to keep. Empty for standard output.
};

/// The report has packages only where a set was found.
LockReport lock(const LockRequest& request, Services& services);

}  // namespace whlfit
