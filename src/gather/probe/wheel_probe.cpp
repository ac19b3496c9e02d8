#include "whlfit/gather/probe/wheel_probe.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/gather/probe/probe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <tuple>
#include <utility>

namespace whlfit {

namespace {

constexpr uint64_t k_largest_container = 512 * k_mib;

}  // namespace

Findings probe_wheel(WheelReader& wheel, const WheelResult& judged, const Environment& target) {
  Findings findings;
  std::set<int> seen;
  for (const auto& gpu : target.gpus) {
    if (!seen.insert(gpu.capability).second) {
      continue;
    }
    const Binary* library = nullptr;
    const GpuCode::Group* container = nullptr;
    const auto merit = [&](const GpuCode::Group& group) {
      return std::pair{std::ranges::any_of(group.images,
                                           [&](const GpuImage& image) {
                                             return image_runs_on(image, gpu.capability);
                                           }),
                       group.containers};
    };
    for (const auto& binary : wheel.facts.binaries) {
      const auto result = std::ranges::find(judged.libraries, binary.path, &LibraryResult::path);
      if (result == judged.libraries.end() || !result->required) {
        continue;
      }
      for (const auto& group : binary.gpu_code.groups) {
        if (group.size <= k_largest_container &&
            (container == nullptr || merit(group) > merit(*container))) {
          std::tie(library, container) = std::pair{&binary, &group};
        }
      }
    }
    if (library == nullptr) {
      return {
          {Code::unverified, Severity::note, "no GPU code was found in it to hand to the driver"}};
    }

    auto report = probe_container(wheel.extract(library->path, container->offset, container->size));
    const auto device = std::ranges::find_if(report.devices, [&](const ProbedDevice& probed) {
      return probed.gpu.capability == gpu.capability;
    });
    if (device != report.devices.end() && !device->tests.empty() &&
        device->tests.back().outcome == "passed") {
      findings.push_back({Code::gpu_arch, Severity::note,
                          fmt::format("the driver loaded GPU code from {} on {} in {:.0f} ms",
                                      base_name(library->path), device->gpu.str(),
                                      device->tests.back().milliseconds)});
    } else {
      append(findings, report.findings);
    }
  }
  return findings;
}

}  // namespace whlfit
