#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

struct CheckRequest {
  Strings wheels;  ///< Paths and URLs.
  Strings requirement_files;
  bool probe = false;  ///< Also hand each wheel's GPU code to the driver.
};

/// Judges the wheels as if they were installed together. Every input gets a report, whatever is
/// wrong with the others.
CheckReport check(const CheckRequest& request, Services& services);

}  // namespace whlfit
