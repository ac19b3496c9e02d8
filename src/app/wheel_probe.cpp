#include "whlfit/app/wheel_probe.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/probe/probe.hpp"
#include "whlfit/gather/wheel/wheel_reader.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace whlfit {
namespace {

constexpr uint64_t k_largest_container = 512 * k_mib;

struct Sample {
  const Binary* library = nullptr;
  const GpuCode::Group* container = nullptr;
};

bool runs_on(const GpuCode::Group& group, const Gpu& gpu, const Knowledge& rules) {
  return std::ranges::any_of(group.images, [&](const GpuImage& image) {
    return rules.cuda.runs_on(image, gpu.capability);
  });
}

bool is_required(const Binary& binary, const WheelDetails& judged) {
  const auto result = std::ranges::find(judged.libraries, binary.path, &LibraryResult::path);
  return result != judged.libraries.end() && result->required;
}

/// From the required libraries: one that should load on this GPU where there is one, and of the
/// most common kind.
Sample sample_for(const Gpu& gpu, const WheelFacts& facts, const WheelDetails& judged,
                  const Knowledge& rules) {
  const auto merit = [&](const GpuCode::Group& group) {
    return std::pair{runs_on(group, gpu, rules), group.containers};
  };
  Sample best;
  for (const auto& binary : facts.binary_list()) {
    if (!is_required(binary, judged)) {
      continue;
    }
    for (const auto& group : binary.gpu_code.groups) {
      if (group.is_placed() && group.size <= k_largest_container &&
          (best.container == nullptr || merit(group) > merit(*best.container))) {
        best = {&binary, &group};
      }
    }
  }
  return best;
}

/// A sample may show code for the GPU without showing where its container lies.
Sample find_sample(const Gpu& gpu, WheelReader& wheel, const WheelDetails& judged,
                   const Knowledge& rules) {
  while (true) {
    const auto best = sample_for(gpu, wheel.facts, judged, rules);
    if (best.library != nullptr && runs_on(*best.container, gpu, rules)) {
      return best;
    }
    ReadRequest request;
    for (const auto& binary : wheel.facts.binary_list()) {
      if (binary.library && !binary.gpu_code.complete && is_required(binary, judged)) {
        request.gpu_code.insert(binary.path);
      }
    }
    if (!wheel.read_more(request)) {
      return best;
    }
  }
}

Problems load_on(const Gpu& gpu, const Sample& sample, WheelReader& wheel, const Knowledge& rules) {
  const auto results = probe_container(
      wheel.extract(sample.library->path, sample.container->offset, sample.container->size), rules);
  const auto device = std::ranges::find_if(results.devices, [&](const ProbedDevice& probed) {
    return probed.gpu.capability == gpu.capability;
  });
  if (device == results.devices.end() || device->tests.empty() ||
      device->tests.back().result != ProbeTest::Result::passed) {
    return results.problems;
  }
  return {{GpuCodeLoaded{std::string(base_name(sample.library->path)), device->gpu,
                         device->tests.back().milliseconds},
           Certainty::remark}};
}

}  // namespace

Problems probe_wheel(WheelReader& wheel, const WheelDetails& judged, const Environment& target,
                     const Knowledge& rules) {
  Problems problems;
  for (const auto& gpu : distinct_gpus(target)) {
    try {
      const auto sample = find_sample(gpu, wheel, judged, rules);
      if (sample.library == nullptr) {
        return {{NoGpuCodeToProbe{}, Certainty::remark}};
      }
      append(problems, load_on(gpu, sample, wheel, rules));
    } catch (const Error& error) {
      problems.push_back(problem_for(error));
    }
  }
  return problems;
}

}  // namespace whlfit
