#pragma once

#include "whlfit/model/report.hpp"

namespace whlfit {

/// Judges torch, and every installed package that has native code or pins torch; or only `names`.
CheckReport examine_environment(Environment target, const Strings& names);

}  // namespace whlfit
