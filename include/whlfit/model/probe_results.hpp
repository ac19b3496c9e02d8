// What happened when the driver, and the target's Python, were really run on the GPUs.

#pragma once

#include "whlfit/model/environment.hpp"
#include "whlfit/model/problem.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

struct ProbeTest {
  enum class Result : uint8_t { passed, failed, skipped };

  std::string name;
  Result result = Result::failed;
  std::optional<double> largest_error;
  std::optional<double> tolerance;
  double milliseconds = 0;
  std::string detail;
};

struct ProbedDevice {
  int index = 0;
  Gpu gpu;
  uint64_t memory = 0;
  std::vector<ProbeTest> tests;
};

struct ProbeResults {
  Driver driver;
  std::vector<ProbedDevice> devices;
  Problems problems;
};

}  // namespace whlfit
