#pragma once

#include "whlfit/model/report.hpp"

#include <string>

namespace whlfit {

/// "name @ URL#sha256=…"
std::string requirement_line(const Choice& choice);

/// The lines of `resolve --format`. Every requirement must have its choice.
Strings formatted(const ResolveReport& report, const std::string& format);

}  // namespace whlfit
