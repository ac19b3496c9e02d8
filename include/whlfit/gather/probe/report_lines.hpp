// How a probing child tells its parent what happened: a line of JSON before and after each test,
// so that the parent knows which one a crash or a hang belongs to.

#pragma once

#include "whlfit/base/json.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/report.hpp"

#include <optional>
#include <vector>

namespace whlfit {

/// Called in the child.
void say(const Json& line);

struct ChildReport {
  Driver driver;
  std::vector<ProbedDevice> devices;
  /// The device and test that a Driver API error belongs to are in the finding's evidence.
  Findings findings;
  int device_count = 0;
  bool complete = true;  ///< False after a crash or a hang.
};

/// Tests before the first "device" line go to `device`.
ChildReport read_report(const Outcome& outcome, std::optional<ProbedDevice> device = std::nullopt);

}  // namespace whlfit
