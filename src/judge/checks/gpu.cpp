#include "whlfit/judge/checks/gpu.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/cuda.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace whlfit {

namespace {

/// Best first.
enum class Fate : uint8_t { runs, compiles, doubtful, needs_driver, nothing };

struct Pick {
  Fate fate = Fate::nothing;
  GpuImage image;
};

Fate fate_of(const GpuImage& image, int capability, const Environment& target,
             const CudaRules& rules) {
  if (!rules.runs_on(image, capability)) {
    return Fate::nothing;
  }
  if (target.driver_cuda() && rules.cuda_needed(image) > target.driver_cuda()) {
    return Fate::needs_driver;
  }
  if (image.ptx) {
    return Fate::compiles;
  }
  return image.architecture != capability && has(rules.own_code_only, capability) ? Fate::doubtful
                                                                                  : Fate::runs;
}

/// What the driver would take from one container. Of equals it takes the newest.
Pick pick_from(const GpuCode::Group& group, int capability, const Environment& target,
               const CudaRules& rules) {
  Pick best;
  for (const auto& image : group.images) {
    if (const auto fate = fate_of(image, capability, target, rules);
        fate != Fate::nothing && fate <= best.fate) {
      best = {fate, image};
    }
  }
  return best;
}

Problems judge_one_gpu(const GpuCode& code, const Gpu& gpu, const Environment& target,
                       const CudaRules& rules, const std::optional<Version>& torch) {
  using Has = GpuCodeLacking::Has;
  std::map<Fate, uint64_t> containers;
  uint64_t total = 0;
  Pick best;
  for (const auto& group : code.groups) {
    const auto pick = pick_from(group, gpu.capability, target, rules);
    containers[pick.fate] += group.containers;
    total += group.containers;
    if (pick.fate < best.fate) {
      best = pick;
    }
  }
  const auto lacking = [&](Has has, Certainty certainty) {
    return Problem(GpuCodeLacking{has, gpu, best.image, torch}, certainty, {HoldsGpuCode{code}});
  };
  switch (best.fate) {
    case Fate::nothing:
      return {lacking(Has::no_code, Certainty::certain)};
    case Fate::doubtful:
      return {lacking(Has::only_other_chips_code, Certainty::possible)};
    case Fate::needs_driver:
      return {{GpuCodeNeedsDriver{gpu, best.image,
                                  rules.cuda_needed(best.image).value_or(Version()), torch},
               Certainty::certain,
               {HoldsGpuCode{code}}}};
    default:
      break;
  }
  Problems problems;
  if (containers[Fate::compiles] > containers[Fate::runs]) {
    problems.push_back(lacking(Has::only_ptx, Certainty::possible));
  }
  if (const uint64_t without = containers[Fate::nothing] + containers[Fate::needs_driver];
      without > 0 && !torch) {
    problems.emplace_back(SomeKernelsLackGpu{gpu, without, total}, Certainty::remark);
  }
  return problems;
}

}  // namespace

Problems judge_gpu_code(const GpuCode& code, const Environment& target, const Knowledge& rules,
                        const std::optional<Version>& torch) {
  Problems problems;
  std::set<int> seen;
  for (const auto& gpu : target.gpu_list()) {
    if (!code.groups.empty() && seen.insert(gpu.capability).second) {
      append(problems, judge_one_gpu(code, gpu, target, rules.cuda, torch));
    }
  }
  return problems;
}

Problems judge_driver(uint64_t cuda_major, const Environment& target,
                      const std::optional<Version>& torch) {
  // A driver that does not start is reported for that, and its version may be a stub's.
  const auto knows = target.driver_cuda();
  if (!knows || target.driver->error != 0 || cuda_major <= (*knows)[0]) {
    return {};
  }
  return {{DriverTooOld{cuda_major, torch}, Certainty::certain}};
}

Problems judge_gpu_limits(const std::string& package, const std::optional<Version>& version,
                          const Environment& target, const Knowledge& rules) {
  Problems problems;
  for (const auto& limit : rules.package(package).gpu_limits) {
    if (!(version ? limit.versions.allows(*version) : limit.versions.is_open_ended())) {
      continue;
    }
    std::set<int> seen;
    for (const auto& gpu : target.gpu_list()) {
      const bool too_old = gpu.capability < limit.lowest;
      const bool too_new = limit.highest != 0 && gpu.capability > limit.highest;
      if ((too_old || too_new) && seen.insert(gpu.capability).second) {
        problems.emplace_back(GpuRefused{package, gpu, limit.reason, too_old}, Certainty::certain);
      }
    }
  }
  return problems;
}

uint64_t cuda_major_of(const std::vector<const Binary*>& binaries, const Knowledge& rules) {
  for (const auto* binary : binaries) {
    for (const auto& name : binary->elf ? binary->elf->linkage.needed : Strings()) {
      if (const auto* known = rules.cuda.library(name);
          known != nullptr && known->majors(name).size() == 1) {
        return known->majors(name)[0];
      }
    }
  }
  return 0;
}

}  // namespace whlfit
