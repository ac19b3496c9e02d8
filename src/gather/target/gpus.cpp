#include "whlfit/gather/target/gpus.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/gather/target/cuda_driver.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_driver_unknown_error = 999;

void say(std::string_view key, int number, std::string_view text = {}) {
  write_all(STDOUT_FILENO, fmt::format("\n{}\t{}\t{}\n", key, number, text));
}

/// The GPUs as NVML has them, in a tenth of the time that cuInit takes. Nothing where only the
/// CUDA driver can tell which are visible.
std::optional<std::vector<Gpu>> ask_nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (library == nullptr) {
    return std::nullopt;
  }
  const auto call = [&](const char* name, auto... arguments) {
    auto* function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  };
  unsigned count = 0;
  if (!call("nvmlInit_v2") || !call("nvmlDeviceGetCount_v2", &count) || count == 0) {
    return std::nullopt;
  }
  std::vector<Gpu> gpus;
  for (unsigned index = 0; index < count; ++index) {
    void* device = nullptr;
    std::array<char, 96> name{};
    int major = 0;
    int minor = 0;
    if (!call("nvmlDeviceGetHandleByIndex_v2", index, &device) ||
        !call("nvmlDeviceGetName", device, name.data(), unsigned{95}) ||
        !call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor)) {
      return std::nullopt;
    }
    gpus.push_back({name.data(), major * 10 + minor});
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) {
    return gpus;
  }
  // CUDA numbers GPUs in another order than NVML, which does not matter when they are all alike.
  std::set<uint64_t> chosen;
  for (const auto part : split(visible, ',')) {
    if (const auto index = to_number(part); !index || *index >= count ||
                                            !chosen.insert(*index).second ||
                                            gpus[*index].name != gpus[0].name) {
      return std::nullopt;
    }
  }
  if (std::ranges::count(gpus, gpus[0].name, &Gpu::name) != count) {
    return std::nullopt;
  }
  gpus.resize(chosen.size());
  return gpus;
}

void list_gpus(bool ask_driver) {
  const CudaDriver driver;
  int version = 0;
  driver.get_version(&version);
  say("driver", version, driver_version(driver.path()));
  // NVML would not notice a stub or a compatibility libcuda, whose name is not the driver's
  // version.
  const bool ordinary = driver.path().ends_with(".so." + driver_version(driver.path())) ||
                        driver.path().starts_with("/usr/lib/wsl/");
  auto gpus = ask_driver || !ordinary ? std::nullopt : ask_nvml();
  if (!gpus) {
    gpus.emplace();
    int count = 0;
    int error = driver.init(0);
    if (error == 0) {
      error = driver.count_devices(&count);
    }
    for (int index = 0, device = 0; index < count && driver.get_device(&device, index) == 0;
         ++index) {
      gpus->push_back({driver.name(device), driver.capability(device)});
    }
    say("error", error);
  }
  for (const auto& gpu : *gpus) {
    say("gpu", gpu.capability, gpu.name);
  }
}

}  // namespace

GpuQuery::GpuQuery(bool ask_driver) : m_child([ask_driver] { list_gpus(ask_driver); }) {}

void GpuQuery::finish(Environment& target) {
  const auto outcome = m_child.wait(time_limit(20));
  for (const auto line : split(outcome.out, '\n')) {
    const auto fields = split(line, '\t');
    const uint64_t number = fields.size() == 3 ? to_number(fields[1]).value_or(0) % 1'000'000 : 0;
    if (number == 0) {
      continue;
    }
    if (fields[0] == "driver") {
      target.driver = {std::string(fields[2]), Version::of({number / 1000, number % 1000 / 10})};
    } else if (fields[0] == "error") {
      target.driver.error = static_cast<int>(number);
    } else if (fields[0] == "gpu") {
      target.gpus.push_back({std::string(fields[2]), static_cast<int>(number)});
    }
  }
  if (outcome.timed_out || outcome.signal != 0) {
    target.driver.error = k_driver_unknown_error;
  }
}

Gpu parse_gpu(const std::string& text) {
  const auto number =
      Regex(R"((?i)^(sm_?|compute_)?(?<major>[1-9]\d?)\.?(?<minor>\d)[af]?$)").search(text);
  if (number) {
    return {"", std::stoi((*number)["major"] + (*number)["minor"])};
  }
  const auto named =
      Catalogue::get().gpus_in(is_digit(text.empty() ? ' ' : text[0]) ? "RTX " + text : text);
  if (named.size() != 1) {
    fail_usage(fmt::format("'{}' is not a GPU that whlfit knows", text),
               "Give its compute capability, such as sm_90. `nvidia-smi --query-gpu=compute_cap "
               "--format=csv` prints it.");
  }
  return {text, named[0].capability};
}

}  // namespace whlfit
