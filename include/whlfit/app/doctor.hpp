#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

struct DoctorRequest {
  Strings packages;  ///< Empty for all that have native code or a problem of their own.
  Strings ignored;   ///< Beside those that the project names.
  bool probe = false;
  bool really_import = false;
};

/// Judges torch, the driver and the installed packages, and finds the wheels that would mend them.
DoctorReport doctor(const DoctorRequest& given, Services& services);

}  // namespace whlfit
