#include "whlfit/judge/checks/package_gpus.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/rules/torch.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

/// A library, or a family of variants of which the package loads one.
struct GpuUser {
  std::vector<const Binary*> libraries;
  GpuCode code;
  bool is_chosen_by_gpu = false;
};

/// torch stands or falls with its main library, as an installed one does.
std::vector<const Binary*> libraries_that_count(const WheelFacts& facts,
                                                const PackageImport& import,
                                                const Knowledge& rules) {
  auto libraries = import.used;
  if (facts.name() == k_torch) {
    std::erase_if(libraries, [&](const Binary* binary) {
      return std::ranges::none_of(rules.torch.gpu_code_libraries, [&](const std::string& name) {
        return torch_file_on(facts.system, name) == base_name(binary->path);
      });
    });
  }
  return libraries;
}

std::vector<GpuUser> gpu_users(const WheelFacts& facts, const PackageImport& import,
                               const Knowledge& rules) {
  const auto& chosen_by_gpu = rules.package(facts.name()).chosen_by_gpu;
  // NVIDIA builds the libraries of one package for the same GPUs.
  const bool is_all_one = rules.cuda.is_package(facts.name());
  std::map<std::string, GpuUser> by_family;
  for (const auto* binary : libraries_that_count(facts, import, rules)) {
    if (!binary->library || (binary->gpu_code.complete && binary->gpu_code.groups.empty())) {
      continue;
    }
    const auto family = import.families.find(binary);
    const auto& key = family == import.families.end() ? binary->path : family->second;
    auto& user = by_family[is_all_one ? "" : key];
    user.libraries.push_back(binary);
    user.code.add(binary->gpu_code);
    user.is_chosen_by_gpu = matches_any(installed_path(binary->path), chosen_by_gpu);
  }
  std::vector<GpuUser> users;
  users.reserve(by_family.size());
  for (auto& [family, user] : by_family) {
    users.push_back(std::move(user));
  }
  return users;
}

class PackageOnGpus {
 public:
  PackageOnGpus(std::vector<GpuUser> users, const GpuCode& all, const Environment& target,
                const Knowledge& rules)
      : m_users(std::move(users)), m_all(all), m_target(target), m_rules(rules) {}

  GpuJudgement run() && {
    for (const auto& gpu : distinct_gpus(m_target)) {
      judge_on(gpu);
    }
    return std::move(m_result);
  }

 private:
  void judge_on(const Gpu& gpu) {
    const auto together = shortfall_of({m_all}, gpu, m_target, m_rules.cuda);
    const bool is_unserved = m_all.groups.empty() || (together && together->is_failure());
    if (together && !m_all.groups.empty()) {
      m_result.problems.push_back(is_unserved && !m_all.complete ? together->with(Certainty::open)
                                                                 : *together);
    }
    const size_t before = m_result.problems.size();
    for (const auto& user : m_users) {
      if (together) {
        ask_for_more(user, is_unserved);
      }
      if (!is_unserved) {
        judge_alone(user, gpu, together.has_value());
      }
    }
    if (!together && m_result.problems.size() == before) {
      append(m_result.problems, remarks_on_kernels(m_all, gpu, m_target, m_rules.cuda));
    }
  }

  /// Another library has code that the GPU can use.
  void judge_alone(const GpuUser& user, const Gpu& gpu, bool package_falls_short) {
    const auto problem =
        shortfall_of({user.code, {}, std::string(base_name(user.libraries[0]->path))}, gpu,
                     m_target, m_rules.cuda);
    if (!problem || (package_falls_short && !problem->is_failure())) {
      return;
    }
    const auto* lacking = problem->as<GpuCodeLacking>();
    const bool runs = lacking != nullptr && lacking->has == GpuCodeLacking::Has::only_ptx;
    if (!runs && !user.is_chosen_by_gpu) {
      ask_for_more(user, user.code.groups.empty());
    }
    // A remark is not worth reading on for, and a sample does not bear it out.
    const bool is_harmless = runs || user.is_chosen_by_gpu;
    if (is_harmless ? user.code.complete : !user.code.groups.empty()) {
      m_result.problems.push_back(
          problem->with(is_harmless ? Certainty::remark : Certainty::possible));
    }
  }

  void ask_for_more(const GpuUser& user, bool decides) {
    for (const auto* binary : user.libraries) {
      if (!binary->gpu_code.complete) {
        m_result.unread.push_back({NotRead::Part::gpu_code, binary->path, decides});
      }
    }
  }

  std::vector<GpuUser> m_users;
  const GpuCode& m_all;
  const Environment& m_target;
  const Knowledge& m_rules;
  GpuJudgement m_result;
};

}  // namespace

Served served_by(const WheelFacts& facts, const PackageImport& import, const Knowledge& rules) {
  Served served{.cuda_major = cuda_major_of(import.used, rules)};
  for (const auto* binary : libraries_that_count(facts, import, rules)) {
    served.code.add(binary->gpu_code);
  }
  // With the runtime linked in, no needed library names its CUDA.
  if (served.cuda_major == 0 && (!served.code.groups.empty() || served.code.size > 0)) {
    served.cuda_major =
        split_cuda_suffix(facts.name()).second.value_or(rules.cuda.major_that_built(served.code));
  }
  return served;
}

bool rests_on_sample(const Problem& problem) {
  const auto* lacking = problem.as<GpuCodeLacking>();
  const auto* needs_driver = problem.as<GpuCodeNeedsDriver>();
  return (lacking != nullptr && lacking->owner.is_sampled) ||
         (needs_driver != nullptr && needs_driver->owner.is_sampled);
}

GpuJudgement judge_package_on_gpus(const WheelFacts& facts, const PackageImport& import,
                                   const Served& served, const Environment& target,
                                   const Knowledge& rules) {
  return PackageOnGpus(gpu_users(facts, import, rules), served.code, target, rules).run();
}

}  // namespace whlfit
