#include "whlfit/gather/target/amd_gpus.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/this_machine.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/file_system.hpp"
#include "whlfit/pep/version.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr const char* k_topology = "/sys/class/kfd/kfd/topology/nodes";

uint64_t property_in(std::string_view properties, std::string_view key) {
  for (const auto line : split(properties, '\n')) {
    if (const auto [name, value] = cut(line, " "); name == key) {
      return to_number(trim(value)).value_or(0);
    }
  }
  return 0;
}

std::string gfx_name(uint64_t major, uint64_t minor, uint64_t stepping) {
  return fmt::format("gfx{}{:x}{:x}", major, minor, stepping);
}

/// A list by UUID cannot be followed, so then all stay.
std::vector<AmdGpu> visible_among(const std::vector<AmdGpu>& gpus, const std::string& list) {
  if (list.empty() || contains(list, "GPU-")) {
    return gpus;
  }
  std::vector<AmdGpu> visible;
  for (const auto part : split(list, ',')) {
    const auto index = to_number(trim(part));
    if (!index || *index >= gpus.size()) {
      break;
    }
    visible.push_back(gpus[*index]);
  }
  return visible;
}

}  // namespace

std::vector<AmdGpu> find_amd_gpus(const FileSystem& files, const VariableReader& variable) {
  // A container sees the host's list, and may have been given none of its GPUs.
  if (files.status("/dev/kfd").kind == FileSystem::Status::Kind::absent) {
    return {};
  }
  auto nodes = files.list(k_topology);
  std::ranges::sort(nodes, {}, to_number);
  std::vector<AmdGpu> gpus;
  for (const auto& node : nodes) {
    const auto properties = files.text(join_path(k_topology, node + "/properties"));
    const uint64_t version = property_in(properties, "gfx_target_version");
    if (property_in(properties, "simd_count") > 0 && version > 0) {
      gpus.push_back({"", gfx_name(version / 10000, version / 100 % 100, version % 100)});
    }
  }
  const auto of_hip = variable("HIP_VISIBLE_DEVICES");
  gpus = visible_among(visible_among(gpus, variable("ROCR_VISIBLE_DEVICES")),
                       of_hip.empty() ? variable("CUDA_VISIBLE_DEVICES") : of_hip);
  if (const auto taken = Version::parse(variable("HSA_OVERRIDE_GFX_VERSION"))) {
    for (auto& gpu : gpus) {
      gpu = {gpu.target + " under HSA_OVERRIDE_GFX_VERSION",
             gfx_name((*taken)[0], (*taken)[1], (*taken)[2])};
    }
  }
  return gpus;
}

}  // namespace whlfit
