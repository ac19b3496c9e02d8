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

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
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

}  // namespace

std::vector<Gpu> distinct_gpus(const Environment& target) {
  std::vector<Gpu> gpus;
  for (const auto& gpu : target.gpu_list()) {
    if (std::ranges::find(gpus, gpu.capability, &Gpu::capability) == gpus.end()) {
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::optional<Problem> shortfall_of(const OwnedCode& owned, const Gpu& gpu,
                                    const Environment& target, const CudaRules& rules) {
  using Has = GpuCodeLacking::Has;
  Pick best;
  for (const auto& group : owned.code.groups) {
    if (const auto pick = pick_from(group, gpu.capability, target, rules); pick.fate < best.fate) {
      best = pick;
    }
  }
  const CodeOwner owner{owned.torch, owned.library, !owned.code.complete};
  const auto lacking = [&](Has has, Certainty certainty) {
    return Problem(GpuCodeLacking{has, gpu, best.image, owner}, certainty,
                   {HoldsGpuCode{owned.code}});
  };
  switch (best.fate) {
    case Fate::runs:
      return std::nullopt;
    case Fate::compiles:
      return lacking(Has::only_ptx, Certainty::possible);
    case Fate::doubtful:
      return lacking(Has::only_other_chips_code, Certainty::possible);
    case Fate::needs_driver:
      return Problem(GpuCodeNeedsDriver{gpu, best.image,
                                        rules.cuda_needed(best.image).value_or(Version()), owner},
                     Certainty::certain, {HoldsGpuCode{owned.code}});
    case Fate::nothing:
      break;
  }
  return lacking(Has::no_code, Certainty::certain);
}

Problems remarks_on_kernels(const GpuCode& code, const Gpu& gpu, const Environment& target,
                            const CudaRules& rules) {
  SomeKernelsLackGpu count{gpu};
  for (const auto& group : code.groups) {
    const auto fate = pick_from(group, gpu.capability, target, rules).fate;
    count.lacking += fate >= Fate::needs_driver ? group.containers : 0;
    count.only_ptx += fate == Fate::compiles ? group.containers : 0;
    count.total += group.containers;
  }
  const bool is_worth_saying = count.lacking > 0 || 2 * count.only_ptx > count.total;
  return code.complete && is_worth_saying ? Problems{{count, Certainty::remark}} : Problems();
}

Problems judge_gpu_code(const GpuCode& code, const Environment& target, const Knowledge& rules,
                        const std::optional<Version>& torch) {
  Problems problems;
  for (const auto& gpu : code.groups.empty() ? std::vector<Gpu>() : distinct_gpus(target)) {
    if (auto problem = shortfall_of({code, torch}, gpu, target, rules.cuda)) {
      problems.push_back(std::move(*problem));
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
    for (const auto& gpu : distinct_gpus(target)) {
      const bool too_old = gpu.capability < limit.lowest;
      const bool too_new = limit.highest != 0 && gpu.capability > limit.highest;
      if (limit.only_backward && (too_old || too_new)) {
        problems.emplace_back(GpuRefused{package, gpu, limit.reason, false, true},
                              Certainty::possible);
      } else if (too_old || too_new) {
        problems.emplace_back(GpuRefused{package, gpu, limit.reason, too_old}, Certainty::certain);
      }
    }
  }
  if (has_failure(problems)) {
    std::erase_if(problems, [](const Problem& problem) { return !problem.is_failure(); });
  }
  return problems;
}

uint64_t cuda_major_of(const std::vector<const Binary*>& binaries, const Knowledge& rules) {
  for (const auto* binary : binaries) {
    for (const auto& name : binary->library ? binary->library->linkage.needed : Strings()) {
      if (const auto* known = rules.cuda.library(name);
          known != nullptr && known->majors(name).size() == 1) {
        return known->majors(name)[0];
      }
    }
  }
  return 0;
}

}  // namespace whlfit
