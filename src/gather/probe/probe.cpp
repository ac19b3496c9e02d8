#include "whlfit/gather/probe/probe.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/gather/probe/kernels.hpp"
#include "whlfit/gather/probe/report_lines.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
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
      line.set("end", "measured")
          .set("largest_error", measured->largest_error)
          .set("tolerance", measured->tolerance);
    }
  } catch (const CallFailed& failure) {
    line.set("end", "failed").set("error", failure.error).set("detail", failure.call);
    ran = false;
  }
  say(line.set("milliseconds",
               std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started)
                   .count()));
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
ProbeReport on_each_device(std::optional<int> only, int seconds, const DeviceTests& tests) {
  ProbeReport report;
  const int last = only.value_or(std::numeric_limits<int>::max());
  for (int first = only.value_or(0); first <= last;) {
    const auto child =
        read_report(Child([&] { in_child(first, last, tests); }).wait(time_limit(seconds)));
    report.driver = child.driver;
    append(report.devices, child.devices);
    append(report.findings, child.findings);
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
  put_in_order(report.findings);
  return report;
}

Strings back_ends(const Environment& target, const Strings& packages) {
  Strings names;
  for (const char* name : {"flash-attn", "flash-attn-3", "flash-attn-4", "xformers"}) {
    if (target.package(name) != nullptr && (packages.empty() || has(packages, name))) {
      names.emplace_back(name);
    }
  }
  // Version 1 has another interface.
  if (target.version_of("flash-attn") < Version::of({2})) {
    std::erase(names, "flash-attn");
  }
  if (packages.empty()) {
    append(names, {"torch-math", "torch-flash", "torch-efficient", "torch-cudnn"});
  }
  return names;
}

void probe_back_ends(ProbedDevice& device, Strings names, const Environment& target,
                     Findings& findings) {
  while (!names.empty()) {
    Strings command{target.python.value().executable,
                    "-W",
                    "ignore",
                    "-c",
                    std::string(embedded("probes/attention_smoke.py")),
                    std::to_string(device.index)};
    append(command, names);
    const auto child =
        read_report(run(command, time_limit(300)), ProbedDevice{device.index, device.gpu});
    const auto& tests = child.devices[0].tests;
    append(device.tests, tests);
    append(findings, child.findings);
    if (child.complete || tests.empty()) {
      return;
    }
    names.erase(names.begin(),
                names.begin() + static_cast<long>(std::min(tests.size(), names.size())));
  }
}

}  // namespace

ProbeReport probe_devices(std::optional<int> only, const std::string& attention_ptx) {
  return on_each_device(only, 60, [&](const CudaDriver& driver) {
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

ProbeReport probe_container(const std::string& container) {
  return on_each_device(std::nullopt, 300, [&](const CudaDriver& driver) {
    run_test("load", [&] {
      load_module(driver, container.data());
      return std::nullopt;
    });
  });
}

void probe_python(ProbeReport& report, const Environment& target, const Strings& packages) {
  if (!target.torch || target.torch->described || !target.python ||
      target.python->executable.empty()) {
    return;
  }
  for (auto& device : report.devices) {
    if (std::ranges::any_of(device.tests,
                            [](const ProbeTest& test) { return test.outcome == "failed"; })) {
      continue;
    }
    if (!target.torch->cuda) {
      device.tests.push_back({"torch", "skipped", {}, {}, 0, "this torch is not a CUDA build"});
      continue;
    }
    probe_back_ends(device, back_ends(target, packages), target, report.findings);
  }
  put_in_order(report.findings);
}

}  // namespace whlfit
