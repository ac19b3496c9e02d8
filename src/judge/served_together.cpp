#include "whlfit/judge/served_together.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda_requirement.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

struct Server {
  std::string name;
  std::optional<Version> version;
  Served served;
};

std::vector<Server> servers_among(const std::vector<WheelReport>& wheels, const Environment& target,
                                  const Knowledge& rules) {
  std::vector<Server> servers;
  for (const auto& wheel : wheels) {
    const auto& served = wheel.details.serves;
    const bool has_limits = !rules.package(wheel.name).gpu_limits.empty();
    if (!wheel.is_ignored && (!served.code.groups.empty() || has_limits)) {
      servers.insert(wheel.name == k_torch ? servers.begin() : servers.end(),
                     {wheel.name, Version::parse(wheel.version), served});
    }
  }
  if (const auto& torch = target.torch; torch && torch->cuda && !torch->gpu_code.groups.empty() &&
                                        (servers.empty() || servers[0].name != k_torch)) {
    servers.insert(servers.begin(),
                   {std::string(k_torch), torch->version, {torch->gpu_code, (*torch->cuda)[0]}});
  }
  return servers;
}

bool serves(const Server& server, int capability, const Knowledge& rules) {
  Environment machine;
  const Gpu gpu{"", capability};
  machine.set_gpus({gpu}, Origin::option);
  const auto shortfall = server.served.code.groups.empty()
                             ? std::nullopt
                             : shortfall_of({server.served.code}, gpu, machine, rules.cuda);
  return !(shortfall && shortfall->is_failure()) &&
         judge_gpu_limits(server.name, server.version, machine, rules).empty();
}

/// Nothing where no code for them was seen.
std::optional<ServedTogether> amd_gpus_served(const std::vector<WheelReport>& wheels,
                                              const Environment& target, const Knowledge& rules) {
  std::vector<AmdCode> all{target.torch ? target.torch->gpu_code.amd : AmdCode()};
  for (const auto& wheel : wheels) {
    all.push_back(wheel.is_ignored ? AmdCode() : wheel.details.serves.code.amd);
  }
  ServedTogether together;
  together.is_complete =
      std::ranges::all_of(
          all, [](const AmdCode& code) { return code.complete && !code.is_elsewhere; }) &&
      !(target.has_rocm_torch() && all[0].is_absent());
  std::erase_if(all, [](const AmdCode& code) { return code.targets.empty(); });
  if (all.empty()) {
    return std::nullopt;
  }
  together.amd_gpus = rules.rocm.chips_of(all[0]);
  for (const auto& code : all) {
    std::erase_if(together.amd_gpus,
                  [&](const std::string& chip) { return !rules.rocm.runs_on(code, chip); });
  }
  return together;
}

}  // namespace

std::optional<ServedTogether> served_together(const std::vector<WheelReport>& wheels,
                                              const Environment& target, const Knowledge& rules) {
  const auto servers = servers_among(wheels, target, rules);
  if (target.has_amd_gpu() || servers.empty()) {
    return amd_gpus_served(wheels, target, rules);
  }

  auto kinds = rules.gpus;
  std::erase_if(kinds, [&](const GpuKind& kind) {
    return kind.capability == 0 || (!kind.arch.empty() && kind.arch != *target.arch);
  });
  std::ranges::stable_sort(kinds, {}, &GpuKind::capability);
  // What narrows it is measured against torch, or else against what any package serves.
  std::vector<int> widest;
  for (const auto& kind : kinds) {
    const auto can = [&](const Server& server) { return serves(server, kind.capability, rules); };
    if (servers[0].name == k_torch ? can(servers[0]) : std::ranges::any_of(servers, can)) {
      add_unique(widest, kind.capability);
    }
  }

  ServedTogether together{widest};
  if (target.torch && target.torch->lacks_cuda()) {
    return ServedTogether{.narrowed_by = {{std::string(k_torch), widest}}};
  }
  for (const auto& server : servers) {
    auto dropped = widest;
    std::erase_if(dropped, [&](int capability) { return serves(server, capability, rules); });
    std::erase_if(together.gpus, [&](int capability) { return has(dropped, capability); });
    if (!dropped.empty()) {
      const auto& code = server.served.code;
      together.narrowed_by.push_back(
          {server.name, std::move(dropped),
           code.complete || code.groups.empty() || code.has_whole_container()});
    }
    if (const uint64_t driver =
            rules.cuda.oldest_driver(server.served.code, server.served.cuda_major);
        driver > together.driver) {
      together.driver = driver;
      together.driver_set_by = server.name;
    }
  }
  const auto required = cuda_required_by(target.image.value_or(ImageFacts()).cuda_requirement);
  if (const uint64_t driver = required ? rules.cuda.driver_for(*required) : 0;
      driver > together.driver) {
    together.driver = driver;
    together.driver_set_by = "NVIDIA_REQUIRE_CUDA";
  }
  for (const auto& kind : kinds) {
    if (has(together.gpus, kind.capability)) {
      append(together.cards, kind.well_known);
    }
  }
  together.is_complete = std::ranges::all_of(wheels, [](const WheelReport& wheel) {
    return wheel.details.serves.code.complete && !has(wheel.details.not_checked, Unchecked::binary);
  });
  return together;
}

}  // namespace whlfit
