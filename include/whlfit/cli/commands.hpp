#pragma once

#include "whlfit/base/error.hpp"
#include "whlfit/cli/options.hpp"
#include "whlfit/cli/terminal.hpp"

namespace whlfit {

/// Runs the command that the options name, prints its report, and returns the exit code. Throws an
/// Error where the run cannot go on.
int run_command(const Options& options, Terminal& out, Terminal& err);

/// Prints that Error as the options ask, and returns the exit code.
int report_failure(const Error& error, const Options& options, Terminal& out, Terminal& err);

}  // namespace whlfit
