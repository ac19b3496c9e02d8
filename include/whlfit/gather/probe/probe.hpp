// Real work on the GPUs. It runs in child processes with a time limit, and changes no setting.

#pragma once

#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>
#include <string>

namespace whlfit {

/// The driver, and for each visible GPU (or just `only`) a context, memory and the two kernels.
/// `attention_ptx` replaces the built-in kernel, for showing that a wrong one is caught.
ProbeResults probe_devices(std::optional<int> only, const Knowledge& rules,
                           const std::string& attention_ptx = {});

/// Hands a fat binary container to the driver on each visible GPU, in a test called "load".
ProbeResults probe_container(const std::string& container, const Knowledge& rules);

/// Adds the tests of the target's attention back ends to each GPU that passed so far.
/// `packages` keeps to the back ends that come with those; empty means all.
void probe_python(ProbeResults& results, const Environment& target, const Knowledge& rules,
                  const Strings& packages = {});

}  // namespace whlfit
