#include "whlfit/judge/checks/label_truth.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/judge/checks/gpu.hpp"
#include "whlfit/judge/checks/pins.hpp"
#include "whlfit/judge/loading/torch_needs.hpp"
#include "whlfit/model/causes/torch.hpp"
#include "whlfit/model/causes/wheel.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/evidence.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/tags.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace whlfit {

namespace {

/// A package with more libraries may well bundle some for another CUDA.
constexpr size_t k_most_libraries_of_one_cuda = 3;

/// Names the library that needs most, of those that the import uses if one of them is to blame.
Problems judge_glibc_label(const WheelFacts& facts, const std::vector<const Binary*>& used,
                           Certainty if_used, const Knowledge& rules) {
  const auto floor = facts.file ? manylinux_floor(facts.file->platform) : std::nullopt;
  if (!floor) {
    return {};
  }
  std::vector<std::tuple<bool, Version, std::string_view>> too_new;
  for (const auto& binary : facts.binary_list()) {
    if (!binary.library || binary.library->linkage.program) {
      continue;
    }
    for (const auto& need : binary.library->linkage.versions) {
      if (const auto release = rules.system.glibc_release(need.name);
          release && *release > std::max(*floor, rules.system.oldest_glibc)) {
        too_new.emplace_back(has(used, &binary), *release, base_name(binary.path));
      }
    }
  }
  if (too_new.empty()) {
    return {};
  }
  const auto [is_used, needed, library] = std::ranges::max(too_new);
  return {{GlibcMislabelled{*floor, needed, std::string(library)},
           is_used ? if_used : Certainty::remark}};
}

Problems judge_cuda_label(const WheelFacts& facts, const Knowledge& rules) {
  std::vector<const Binary*> read;
  for (const auto& binary : facts.binary_list()) {
    if (binary.library) {
      read.push_back(&binary);
    }
  }
  const auto& said = facts.label.cuda;
  const uint64_t major =
      said && read.size() <= k_most_libraries_of_one_cuda ? cuda_major_of(read, rules) : 0;
  if (!said || major == 0 || major == (*said)[0]) {
    return {};
  }
  return {{CudaMislabelled{*said, major}, Certainty::possible}};
}

/// The releases that it links with, where the named one is on record and is not among them.
Strings releases_other_than(const Version& named, const TorchNeeds& needs, const Knowledge& rules) {
  const auto is_named = [&](const RecordedTorch* build) {
    return build->version.minor() == named.minor() && (!needs.abi || build->abi == needs.abi);
  };
  const auto builds = builds_with(needs, rules);
  const bool on_record = std::ranges::any_of(
      builds_with({.libraries = needs.libraries, .system = needs.system}, rules), is_named);
  return on_record && std::ranges::none_of(builds, is_named) ? releases_of(builds) : Strings();
}

Problems judge_torch_label(const WheelFacts& facts, const TorchNeeds& needs, Links links,
                           const Environment& target, const Knowledge& rules) {
  auto built_for = facts.label.torch_or_later ? std::nullopt : facts.label.torch;
  if (built_for) {
    if (const auto releases = releases_other_than(*built_for, needs, rules); !releases.empty()) {
      return {{TorchMislabelled{*built_for, releases}, Certainty::possible}};
    }
  } else if (const auto pin = torch_required_by(facts, target)) {
    built_for = pin->pinned_minor();
  }
  if (links == Links::no || needs.stable || !built_for || !target.torch ||
      built_for->minor() == target.torch->version.minor()) {
    return {};
  }
  return {{TorchUntested{TorchUntested::Reason::links_with_other_release, built_for->minor(),
                         *target.torch},
           Certainty::possible}};
}

}  // namespace

Problems judge_label(const WheelFacts& facts, const std::vector<const Binary*>& used,
                     const TorchNeeds& needs, Links links, const Environment& target,
                     const Knowledge& rules) {
  const auto& label = facts.label;
  const auto if_it_works = links == Links::yes ? Certainty::harmless : Certainty::possible;
  Problems problems;
  if (label.abi && needs.abi && label.abi != needs.abi) {
    // Where torch has only the new ABI, a name with the old one misleads nobody.
    const bool no_choice = needs.abi == StringAbi::cxx11 && label.torch >= rules.torch.one_abi_from;
    problems.emplace_back(AbiMislabelled{*needs.abi},
                          no_choice ? if_it_works : Certainty::possible);
  }
  append(problems, judge_cuda_label(facts, rules));
  append(problems, judge_glibc_label(facts, used, if_it_works, rules));
  if (!needs.symbols.empty()) {
    append(problems, judge_torch_label(facts, needs, links, target, rules));
  }
  return problems;
}

Problems judge_torch_marks(const WheelFacts& facts, const std::vector<const Binary*>& used,
                           const Environment& target, const Knowledge& rules,
                           std::vector<Unread>& unread) {
  const auto pin = torch_required_by(facts, target);
  // A snapshot's headers are not on record.
  if ((facts.label.torch && !facts.label.torch_or_later) || (pin && pin->pinned_minor()) ||
      !target.torch || target.torch->version.is_prerelease()) {
    return {};
  }
  const auto have = target.torch->version.minor();
  for (const auto* binary : used) {
    if (!binary->library || !rules.torch.is_linked_by(*binary->library)) {
      continue;
    }
    if (!binary->torch_marks) {
      unread.push_back({NotRead::Part::torch_marks, binary->path, false});
      continue;
    }
    const auto releases = rules.torches_leaving(*binary->torch_marks);
    if (!releases.empty() &&
        std::ranges::none_of(releases, [&](const Version& one) { return one.minor() == have; })) {
      return {{TorchUntested{TorchUntested::Reason::links_with_other_release,
                             releases.back().minor(), *target.torch},
               Certainty::possible,
               {Circumstance::dated_by_assertions}}};
    }
  }
  return {};
}

Problems judge_cpu_build(const WheelFacts& facts, const Environment& target,
                         const Knowledge& rules) {
  const auto uses_gpu = [&](const Binary& binary) {
    return !binary.library || !binary.gpu_code.groups.empty() || !binary.gpu_code.amd.is_absent() ||
           cuda_major_of({&binary}, rules) != 0;
  };
  // PyPI's builds of these for Windows are for the CPU, and have no label to say so.
  const bool is_unlabelled = target.is_windows() && rules.package(facts.name()).comes_with_torch &&
                             facts.label.accelerator == Accelerator::unknown &&
                             !facts.binary_list().empty() &&
                             std::ranges::none_of(facts.binary_list(), uses_gpu);
  if ((facts.label.accelerator != Accelerator::cpu && !is_unlabelled) || !target.torch ||
      !(target.torch->cuda || target.has_rocm_torch())) {
    return {};
  }
  const bool has_gpu =
      target.torch->cuda ? static_cast<bool>(target.gpus) : !target.amd_gpus.empty();
  return {{CpuBuild{}, has_gpu ? Certainty::possible : Certainty::remark}};
}

}  // namespace whlfit
