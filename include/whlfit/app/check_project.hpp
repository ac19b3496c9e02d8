#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

/// Judges the set that the project's own installer would take. It chooses nothing itself.
ProjectReport check_project(const Strings& paths, Services& services);

}  // namespace whlfit
