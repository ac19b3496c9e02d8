// Everything here runs in child processes with a time limit, and changes no setting.

#pragma once

#include "whlfit/model/report.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The driver, and for each visible GPU (or just `only`) a context, memory and the two kernels.
/// `attention_ptx` replaces the built-in kernel, for showing that a wrong one is caught.
ProbeReport probe_devices(std::optional<int> only, const std::string& attention_ptx = {});

/// Hands a fat binary container to the driver on each visible GPU, in a test called "load".
ProbeReport probe_container(const std::string& container);

/// Adds the tests of the target's attention back ends to each GPU that passed so far.
/// `packages` keeps to the back ends that come with those; empty means all.
void probe_python(ProbeReport& report, const Environment& target, const Strings& packages = {});

}  // namespace whlfit
