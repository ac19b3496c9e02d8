// The options that describe a machine, one fact at a time.

#pragma once

#include "whlfit/gather/target/gather.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <string>

namespace whlfit {

/// Lays the options' facts over `target`, which needs no libraries. Throws a usage Error.
void apply_options(Environment& target, const TargetOptions& options, const Knowledge& rules);

/// "3.12" or "3.14t". Throws a usage Error.
Python describe_python(const std::string& text);

}  // namespace whlfit
