// `upgrade` and `doctor --fix`. Each plans one move, and has the install carry it out.

#pragma once

#include "whlfit/app/doctor.hpp"
#include "whlfit/app/install.hpp"
#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

#include <functional>
#include <string>

namespace whlfit {

struct MoveRequest {
  InstallRequest install;
  bool can_go_ahead = false;  ///< There is someone to ask, or --yes.
  /// Told of the plan before anything is fetched.
  std::function<void(const ResolveReport&)> on_choice;
};

/// `to` is a version of torch, or a range. Empty for the newest at which all has wheels.
InstallReport upgrade(const std::string& to, MoveRequest request, Services& services);

InstallReport doctor_fix(const DoctorRequest& examination, MoveRequest request, Services& services);

}  // namespace whlfit
