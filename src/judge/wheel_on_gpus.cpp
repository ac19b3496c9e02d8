#include "whlfit/judge/wheel_on_gpus.hpp"

#include "whlfit/judge/checks/amd_gpus.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/checks/package_gpus.hpp"
#include "whlfit/judge/loading/load_plan.hpp"
#include "whlfit/model/causes/rocm.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/rules/cuda.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

namespace whlfit {
namespace {

constexpr uint64_t k_small_gpu_code = uint64_t{32} << 20U;

/// Where the wheel as a whole serves the GPUs, one of its libraries may not.
void judge_each_on_amd_gpus(const PackageImport& import, WheelWork& work) {
  for (const auto* binary : import.used) {
    const auto& amd = binary->gpu_code.amd;
    const auto lacking = work.rules.rocm.unserved(amd, work.target.amd_gpus);
    if (lacking.empty() || amd.targets.empty() || amd.is_elsewhere ||
        import.families.contains(binary)) {
      continue;
    }
    if (!amd.complete && !work.facts.is_installed()) {
      work.unread.push_back({NotRead::Part::gpu_code, binary->path, false});
    }
    work.problems.emplace_back(
        AmdCodeLacking{lacking, amd.targets, std::nullopt, !amd.complete, binary->path},
        Certainty::possible);
  }
}

bool has_amd_code(const WheelFacts& facts) {
  return std::ranges::any_of(facts.binary_list(),
                             [](const Binary& binary) { return !binary.gpu_code.amd.is_absent(); });
}

/// onnxruntime-gpu loads without its part for CUDA, and then leaves an AMD GPU idle.
bool is_cuda_build_on_amd(const WheelWork& work) {
  return work.target.has_only_amd_gpus() &&
         !work.rules.package(work.facts.name()).builds_for_cuda.empty() &&
         !work.facts.binary_list().empty() && !has_amd_code(work.facts);
}

/// Its library for torch's ROCm major that has code for the GPUs.
std::optional<Version> other_rocm_that_serves(const WheelWork& work) {
  const auto have = work.target.torch ? work.rules.rocm.hip_of(*work.target.torch) : std::nullopt;
  std::set<Version> serving;
  for (const auto& binary : work.facts.binary_list()) {
    const auto rocm = rocm_named_in(binary.path);
    if (have && rocm && (*rocm)[0] == (*have)[0] &&
        work.rules.rocm.unserved(binary.gpu_code.amd, work.target.amd_gpus).empty()) {
      serving.insert(*rocm);
    }
  }
  return !have || serving.empty() ? std::nullopt : std::optional(nearest_of(serving, *have));
}

/// Adds what the rules know of this package's ways out.
Problem with_ways_out(const Problem& problem, const WheelWork& work) {
  const auto& package = work.rules.package(work.facts.name());
  if (const auto* other = problem.as<ForOtherGpuMaker>();
      other != nullptr && package.also_uses_cpu) {
    return {ForOtherGpuMaker{other->is_for_amd, other->torch, true}, Certainty::possible};
  }
  const auto* lacking = problem.as<AmdCodeLacking>();
  const auto* variable = package.library_variable(work.facts.version(), true);
  const auto rocm = lacking == nullptr || variable == nullptr || variable->is_refused
                        ? std::nullopt
                        : other_rocm_that_serves(work);
  if (!rocm) {
    return problem;
  }
  auto cause = *lacking;
  cause.setting = {variable->name, digits_of(*rocm)};
  return {cause, problem.certainty()};
}

void judge_amd_gpus(const PackageImport& import, WheelWork& work) {
  // NVIDIA's wheels do no harm where they are not used.
  if (work.rules.cuda.is_package(work.facts.name()) || has_failure(work.problems)) {
    return;
  }
  const auto& code = work.details.serves.code;
  // Where a CUDA torch makes it pass over its libraries for ROCm, only torch is at fault.
  if (code.amd.is_absent() && work.target.torch && work.target.torch->cuda &&
      has_amd_code(work.facts)) {
    return;
  }
  const auto problems = judge_amd_code(code, work.target, work.rules);
  const bool is_in_doubt = has_cause<AmdCodeLacking>(problems) || code.amd.targets.empty();
  for (const auto* binary :
       is_in_doubt && !work.facts.is_installed() ? import.used : std::vector<const Binary*>()) {
    if (!binary->gpu_code.amd.complete && !work.target.amd_gpus.empty()) {
      work.unread.push_back({NotRead::Part::gpu_code, binary->path});
    }
  }
  for (const auto& problem : problems) {
    work.problems.push_back(with_ways_out(problem, work));
  }
  if (problems.empty() && is_cuda_build_on_amd(work)) {
    work.problems.push_back(with_ways_out({ForOtherGpuMaker{}, Certainty::possible}, work));
  } else if (problems.empty()) {
    judge_each_on_amd_gpus(import, work);
  }
}

/// torch ships with NVIDIA's libraries for its CUDA, and is judged on the GPU itself.
bool torch_vouches_for_gpus(const WheelWork& work) {
  const auto& rules = work.rules.cuda;
  const auto major = split_cuda_suffix(work.facts.name()).second.value_or(rules.unsuffixed_from);
  return rules.is_package(work.facts.name()) && work.target.torch && work.target.torch->cuda &&
         (*work.target.torch->cuda)[0] == major;
}

void judge_code_on_gpus(const PackageImport& import, WheelWork& work) {
  auto [problems, unread] =
      judge_package_on_gpus(work.facts, import, work.details.serves, work.target, work.rules);
  // NVIDIA's libraries may be all one container.
  const bool is_out_of_reach = torch_vouches_for_gpus(work) && work.facts.stopped &&
                               work.facts.stopped->gap == Gap::too_large && !unread.empty() &&
                               !work.details.serves.code.has_whole_container();
  if (is_out_of_reach) {
    add_unique(work.details.not_checked, Unchecked::gpu);
  }
  // A wheel that fails anyway is not read on, and then a sample proves nothing against it.
  if (is_out_of_reach || has_failure(work.problems)) {
    if (std::erase_if(problems, rests_on_sample) > 0) {
      add_unique(work.details.not_checked, Unchecked::gpu);
    }
  } else {
    append(work.unread, unread);
  }
  append(work.problems, problems);
}

}  // namespace

void judge_gpus(const PackageImport& import, WheelWork& work) {
  work.details.serves = served_by(work.facts, import, work.rules);
  const auto& code = work.details.serves.code;
  const uint64_t major = work.details.serves.cuda_major;
  const bool has_code = !code.groups.empty();
  const bool uses_driver = has_code || code.size > 0;
  work.details.uses_gpu = has_code || major != 0 || !code.amd.is_absent();
  judge_amd_gpus(import, work);
  // A library with nothing but stubs may keep its kernels as plain data, as cuFFT does.
  const bool is_amds_unknown =
      !work.target.amd_gpus.empty() &&
      (code.amd.is_elsewhere || (code.amd.targets.empty() && !code.amd.complete));
  if (!work.target.has_any_gpu() || is_amds_unknown ||
      (!has_code && (!code.complete || code.size > 0))) {
    work.details.not_checked.push_back(Unchecked::gpu);
  }
  const auto driver = work.target.driver_cuda();
  const bool runs_any = driver && (*driver)[0] >= work.rules.cuda.toolkits.back().cuda[0];
  if (uses_driver && !work.target.has_only_amd_gpus() && (!driver || (major == 0 && !runs_any))) {
    work.details.not_checked.push_back(Unchecked::driver);
  }
  if (work.target.gpus && !work.gpu_refused) {
    judge_code_on_gpus(import, work);
  } else if (!work.target.gpus && uses_driver && !code.has_whole_container() &&
             code.size <= k_small_gpu_code && !work.rules.cuda.is_package(work.facts.name())) {
    // A part of one container does not tell which GPUs it serves.
    for (const auto* binary : import.used) {
      append(work.worth_reading, binary->gpu_code.complete ? Strings() : Strings{binary->path});
    }
  }
  if (uses_driver) {
    append(work.problems, judge_driver(major, work.target));
  }
}

}  // namespace whlfit
