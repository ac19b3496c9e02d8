// How a probing child tells its parent what happened: a line of JSON before and after each test,
// so that the parent knows which one a crash or a hang belongs to.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <optional>

namespace whlfit {

/// Called in the child.
void say(const Json& line);

struct ChildReport : ProbeResults {
  int device_count = 0;
  bool complete = true;  ///< False after a crash or a hang.
};

/// `device` is given for a Python child, which runs its tests on that one.
ChildReport read_report(const Outcome& outcome, const Knowledge& rules,
                        std::optional<ProbedDevice> device = std::nullopt);

}  // namespace whlfit
