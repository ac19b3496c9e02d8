#pragma once

#include "whlfit/app/services.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/report.hpp"

namespace whlfit {

/// What each wheel or library needs, wherever it runs. Every input gets a report.
InspectReport inspect(const Strings& locations, Services& services);

}  // namespace whlfit
