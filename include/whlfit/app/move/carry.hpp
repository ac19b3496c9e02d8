#pragma once

#include "whlfit/app/upgrade.hpp"
#include "whlfit/model/problem.hpp"

namespace whlfit {

/// The real environment, where whlfit may change it. Throws a usage Error.
Environment target_to_change(const MoveRequest& request, Services& services);

/// `remarks` are added to the report.
InstallReport carry_out_move(Move move, const Problems& remarks, MoveRequest request,
                             Services& services);

}  // namespace whlfit
