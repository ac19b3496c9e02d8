// Asks the driver which GPUs there are. A broken driver can crash or hang its caller, so this runs
// in a forked child, which reports one fact a line.

#include "whlfit/gather/target/gpus.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/shared_library.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/cuda_driver.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"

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
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr const char* k_nvml = "libnvidia-ml.so.1";

constexpr int k_driver_unknown_error = 999;

void say(std::string_view key, int number, std::string_view text = {}) {
  write_all(STDOUT_FILENO, fmt::format("\n{}\t{}\t{}\n", key, number, text));
}

/// The GPUs as NVML has them, in a tenth of the time that cuInit takes. Nothing where only the
/// CUDA driver can tell which are visible.
std::optional<std::vector<Gpu>> ask_nvml() {
  void* library = dlopen(k_nvml, RTLD_LAZY);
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
    if (const auto index = to_number(part);
        !index || *index >= count || !chosen.insert(*index).second) {
      return std::nullopt;
    }
  }
  if (std::ranges::count(gpus, gpus[0].name, &Gpu::name) != count) {
    return std::nullopt;
  }
  gpus.resize(chosen.size());
  return gpus;
}

void say_gpus(const std::vector<Gpu>& gpus) {
  for (const auto& gpu : gpus) {
    say("gpu", gpu.capability, gpu.name);
  }
}

void list_through(const CudaDriver& driver, GpuLook look) {
  int version = 0;
  driver.get_version(&version);
  say("driver", version, driver_version(driver.path()));
  // NVML would not notice a stub or a compatibility libcuda, whose name is not the driver's
  // version.
  const bool ordinary = driver.path().ends_with(".so." + driver_version(driver.path())) ||
                        driver.path().starts_with("/usr/lib/wsl/");
  auto gpus = ordinary ? ask_nvml() : std::nullopt;
  if (!gpus || look == GpuLook::start_driver) {
    int count = 0;
    int error = driver.init(0);
    if (error == 0) {
      error = driver.count_devices(&count);
    }
    say("error", error);
    // Where CUDA does not start, NVML's list still says which GPUs are there.
    if (error == 0 || !gpus) {
      gpus.emplace();
    }
    for (int index = 0, device = 0; index < count && driver.get_device(&device, index) == 0;
         ++index) {
      gpus->push_back({driver.name(device), driver.capability(device)});
    }
  }
  say_gpus(*gpus);
}

/// A machine with no libcuda has no GPU, unless NVML lists one.
void list_gpus(GpuLook look) {
  try {
    list_through(CudaDriver(), look);
  } catch (const Error&) {
    if (const auto gpus = ask_nvml()) {
      say("error", k_driver_not_loaded);
      say_gpus(*gpus);
    }
  }
}

}  // namespace

GpuQuery::GpuQuery(GpuLook look) {
  if (SharedLibrary::exists(CudaDriver::k_library) || SharedLibrary::exists(k_nvml)) {
    m_child.emplace([look] { list_gpus(look); });
  }
}

void GpuQuery::finish(Environment& target) {
  const auto outcome = m_child ? m_child->wait(time_limit(20)) : Outcome();
  Driver driver;
  std::vector<Gpu> gpus;
  for (const auto line : split(outcome.out, '\n')) {
    const auto fields = split(line, '\t');
    const uint64_t number = fields.size() == 3 ? to_number(fields[1]).value_or(0) % 1'000'000 : 0;
    if (number == 0) {
      continue;
    }
    if (fields[0] == "driver") {
      driver = {std::string(fields[2]), cuda_from_number(number)};
    } else if (fields[0] == "error") {
      driver.error = static_cast<int>(number);
    } else if (fields[0] == "gpu") {
      gpus.push_back({std::string(fields[2]), static_cast<int>(number)});
    }
  }
  if (outcome.timed_out || outcome.signal != 0) {
    driver.error = k_driver_unknown_error;
  }
  target.set_driver(driver, Origin::this_machine);
  target.set_gpus(std::move(gpus), Origin::this_machine);
}

}  // namespace whlfit
