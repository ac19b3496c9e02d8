#include "whlfit/gather/probe/probe.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/json_building.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/probe/kernels.hpp"
#include "whlfit/gather/probe/report_lines.hpp"
#include "whlfit/gather/target/cuda_driver.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <string>

namespace whlfit {

namespace {

constexpr int k_no_device = 100;

/// Returns whether the test ran to its end, so that later ones can build on it.
bool run_test(const char* name, const std::function<std::optional<Measured>()>& test) {
  say(Json::object({{"begin", name}}));
  const auto started = std::chrono::steady_clock::now();
  auto line = Json::object({{"end", "passed"}});
  bool ran = true;
  try {
    if (const auto measured = test()) {
      line = {{"end", "measured"},
              {"largest_error", measured->largest_error},
              {"tolerance", measured->tolerance}};
    }
  } catch (const CallFailed& failure) {
    line = {{"end", "failed"}, {"error", failure.error}, {"detail", failure.call}};
    ran = false;
  }
  line["milliseconds"] =
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count();
  say(line);
  return ran;
}

using DeviceTests = std::function<void(const CudaDriver&)>;

void in_child(int first, int last, const DeviceTests& tests) {
  std::optional<CudaDriver> opened;
  try {
    opened.emplace();
  } catch (const Error& error) {
    say(Json::object({{"absent", error.what()}}));
    return;
  }
  const auto& driver = *opened;
  int version = 0;
  int count = 0;
  driver.get_version(&version);
  int error = driver.init(0);
  if (error == 0) {
    error = driver.count_devices(&count);
  }
  say(Json::object({{"cuda", version},
                    {"driver", driver_version(driver.path())},
                    {"library", driver.path()},
                    {"error", error == 0 && count == 0 ? k_no_device : error},
                    {"devices", count}}));

  for (int index = first; index < count && index <= last; ++index) {
    int device = 0;
    size_t memory = 0;
    const int found = driver.get_device(&device, index);
    driver.total_memory(&memory, device);
    say(Json::object({{"device", index},
                      {"name", driver.name(device)},
                      {"capability", driver.capability(device)},
                      {"memory", memory}}));
    const auto make_context = [&] {
      CudaDriver::Handle context = nullptr;
      require_success("cuDeviceGet", found);
      require_success("cuDevicePrimaryCtxRetain", driver.retain_context(&context, device));
      require_success("cuCtxSetCurrent", driver.set_context(context));
      return std::nullopt;
    };
    if (run_test("context", make_context)) {
      tests(driver);
    }
  }
}

/// One child serves all GPUs, since starting the driver is most of the cost. After a crash or a
/// hang on one, another child takes the rest.
ProbeResults on_each_device(std::optional<int> only, int seconds, const Knowledge& rules,
                            const DeviceTests& tests) {
  ProbeResults results;
  const int last = only.value_or(std::numeric_limits<int>::max());
  for (int first = only.value_or(0); first <= last;) {
    const auto child =
        read_report(Child([&] { in_child(first, last, tests); }).wait(time_limit(seconds)), rules);
    results.driver = child.driver;
    append(results.devices, child.devices);
    append(results.problems, child.problems);
    if (only && child.device_count > 0 && *only >= child.device_count) {
      fail_usage(fmt::format("there is no GPU {}: the driver sees {}, numbered from 0", *only,
                             counted(static_cast<size_t>(child.device_count), "GPU")));
    }
    if (child.complete || child.devices.empty() ||
        child.devices.back().index + 1 == child.device_count) {
      break;
    }
    first = child.devices.back().index + 1;
  }

  return results;
}

Strings back_ends(const Environment& target, const Strings& packages, const Knowledge& rules) {
  Strings names;
  for (const auto& package : rules.packages) {
    const auto version = package.smoke_test ? target.version_of(package.name) : std::nullopt;
    if (version && package.smoke_test->allows(*version) &&
        (packages.empty() || has(packages, package.name))) {
      add_unique(names, package.name);
    }
  }
  if (packages.empty()) {
    append(names, {"torch-math", "torch-flash", "torch-efficient", "torch-cudnn"});
  }
  return names;
}

void probe_back_ends(ProbedDevice& device, Strings names, const Environment& target,
                     const Knowledge& rules, Problems& problems) {
  while (!names.empty()) {
    Strings command{target.python->command(),
                    "-B",
                    "-W",
                    "ignore",
                    "-c",
                    std::string(embedded("probes/attention_smoke.py")),
                    std::to_string(device.index)};
    append(command, names);
    const auto child =
        read_report(run(command, time_limit(300)), rules, ProbedDevice{device.index, device.gpu});
    const auto& tests = child.devices[0].tests;
    append(device.tests, tests);
    append(problems, child.problems);
    if (child.complete || tests.empty()) {
      return;
    }
    names.erase(names.begin(),
                names.begin() + static_cast<long>(std::min(tests.size(), names.size())));
  }
}

}  // namespace

ProbeResults probe_devices(std::optional<int> only, const Knowledge& rules,
                           const std::string& attention_ptx) {
  return on_each_device(only, 60, rules, [&](const CudaDriver& driver) {
    CudaDriver::Handle module = nullptr;
    const auto attention = [&](bool causal) {
      if (module == nullptr) {
        module = load_module(driver, attention_ptx.empty() ? embedded("probes/attention.ptx").data()
                                                           : attention_ptx.c_str());
      }
      return test_attention(driver, module, causal);
    };
    if (run_test("memory", [&] { return test_memory(driver); }) &&
        run_test("kernel", [&] { return test_small_kernel(driver); }) &&
        run_test("attention", [&] { return attention(false); })) {
      run_test("causal-attention", [&] { return attention(true); });
    }
  });
}

ProbeResults probe_container(const std::string& container, const Knowledge& rules) {
  return on_each_device(std::nullopt, 300, rules, [&](const CudaDriver& driver) {
    run_test("load", [&] {
      load_module(driver, container.data());
      return std::nullopt;
    });
  });
}

void probe_python(ProbeResults& results, const Environment& target, const Knowledge& rules,
                  const Strings& packages) {
  if (!target.torch || target.torch->described || !target.python ||
      target.python->executable.empty()) {
    return;
  }
  for (auto& device : results.devices) {
    if (std::ranges::any_of(device.tests, [](const ProbeTest& test) {
          return test.result == ProbeTest::Result::failed;
        })) {
      continue;
    }
    if (!target.torch->cuda) {
      device.tests.push_back(
          {"torch", ProbeTest::Result::skipped, {}, {}, 0, "this torch is not a CUDA build"});
      continue;
    }
    probe_back_ends(device, back_ends(target, packages, rules), target, rules, results.problems);
  }
}

}  // namespace whlfit
