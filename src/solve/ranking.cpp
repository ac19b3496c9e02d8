#include "whlfit/solve/ranking.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/report.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/version.hpp"

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_rejections_kept = 8;

/// Greater is better, and each field counts only where those before it are equal.
struct Rank {
  size_t precedence = 0;
  Version version;
  bool not_yanked = false;
  bool official = false;
  long fewer_doubts = 0;
  bool names_accelerator = false;
  bool name_is_true = false;
  bool same_torch_patch = false;
  size_t gpus_served = 0;  ///< Counts only where the target's GPU is unknown.
  long nearer_cuda = 0;
  long better_tag = 0;
  std::optional<uint64_t> build_number;
  std::optional<Version> publishers_release;
  std::optional<uint64_t> rebuild;  ///< As in a label that ends in .post3.
  bool has_hash = false;

  std::weak_ordering operator<=>(const Rank&) const = default;
};

/// Any older toolkit comes before a newer one than torch's, which may call what torch's CUDA
/// libraries lack.
uint64_t cuda_distance(const Label& label, const Environment& target) {
  constexpr uint64_t k_newer = 100;
  // Of ROCm, only the major must agree, but torch's own is the safest.
  if (label.rocm && target.torch && target.torch->rocm()) {
    return label.rocm->minor() == target.torch->rocm()->minor() ? 0 : 1;
  }
  if (!label.cuda || label.cuda->release.size() < 2 || !target.torch || !target.torch->cuda) {
    return 0;
  }
  const uint64_t built = (*label.cuda)[1];
  const uint64_t have = (*target.torch->cuda)[1];
  return built <= have ? have - built : k_newer + built - have;
}

Rank rank_of(const Contender& contender, const Environment& target) {
  const auto& candidate = contender.candidate;
  const auto& label = candidate.facts.label;
  const auto& known = candidate.facts.known;
  const auto& build = candidate.file().build;
  const bool names_patch = label.torch && label.torch->release.size() > 2;
  return {.precedence = candidate.listed.precedence,
          .version = candidate.file().version.without_local(),
          .not_yanked = !candidate.listed.yanked,
          .official = candidate.publication.is_official(),
          .fewer_doubts = -static_cast<long>(contender.doubts),
          .names_accelerator =
              label.accelerator != Accelerator::unknown &&
              !(label.accelerator == Accelerator::cpu && target.torch && target.torch->cuda),
          .name_is_true = !label.abi || !known.abi || label.abi == known.abi,
          .same_torch_patch =
              !target.torch || !names_patch || label.torch == target.torch->version.base(),
          .gpus_served = !target.gpus && known.gpu_code
                             ? known.gpu_code->names(GpuCode::Form::machine_code).size()
                             : 0,
          .nearer_cuda = -static_cast<long>(cuda_distance(label, target)),
          .better_tag = -static_cast<long>(contender.tag_priority),
          .build_number = to_number(build.substr(0, build.find_first_not_of("0123456789"))),
          .publishers_release = Version::parse(candidate.publication.release),
          .rebuild = to_number(cut(candidate.file().label, ".post").second),
          .has_hash = !candidate.listed.sha256.empty()};
}

}  // namespace

void put_best_first(std::vector<Contender>& contenders, const Environment& target) {
  std::vector<Rank> ranks;
  std::vector<size_t> order;
  for (const auto& contender : contenders) {
    order.push_back(ranks.size());
    ranks.push_back(rank_of(contender, target));
  }
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return ranks[a] > ranks[b]; });
  std::vector<Contender> sorted;
  sorted.reserve(order.size());
  for (const size_t index : order) {
    sorted.push_back(std::move(contenders[index]));
  }
  contenders = std::move(sorted);
}

void keep_nearest(std::vector<Rejection>& rejected) {
  // The order in which a wheel meets its obstacles: one that fails later came nearer.
  constexpr std::array k_obstacles{
      Code::wheel_tag,    Code::torch_mismatch,   Code::torch_replaced, Code::torch_not_cuda,
      Code::cuda_runtime, Code::torch_abi,        Code::glibc_too_old,  Code::driver_too_old,
      Code::gpu_arch,     Code::version_conflict, Code::third_party};
  const auto nearness = [&](const Rejection& rejection) {
    const long obstacle =
        std::ranges::find(k_obstacles, rejection.reason.code()) - k_obstacles.begin();
    return std::tuple<bool, long, long, const Version&>(
        rejection.opened, obstacle, -static_cast<long>(rejection.torch_distance),
        rejection.version);
  };
  const auto kept =
      rejected.begin() + static_cast<long>(std::min(rejected.size(), k_rejections_kept));
  std::ranges::partial_sort(rejected, kept, [&](const Rejection& a, const Rejection& b) {
    return nearness(a) != nearness(b) ? nearness(a) > nearness(b) : a.url < b.url;
  });
  rejected.erase(kept, rejected.end());
}

}  // namespace whlfit
