#include "whlfit/resolve/matrix.hpp"

#include "whlfit/gather/index/label.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr uint64_t k_oldest_python = 8;
constexpr uint64_t k_newest_python = 20;

/// As for the resolver, the CUDA major is what must agree.
bool serves(const Candidate& candidate, const TorchRelease& release, const Version& cuda,
            const std::string& arch) {
  const auto& label = candidate.label;
  const auto in_release = [&](uint64_t patch) {
    return candidate.known.torch.allows(Version::of({release.minor[0], release.minor[1], patch}));
  };
  const bool torch_fits =
      label.torch
          ? (label.torch_or_later ? release.minor >= label.torch->minor()
                                  : release.minor == label.torch->minor())
          : !candidate.known.torch.empty() && (in_release(0) || in_release(1) || in_release(2));
  const auto abi = candidate.known.cxx11_abi ? candidate.known.cxx11_abi : label.cxx11_abi;
  return torch_fits && label.cuda && (*label.cuda)[0] == cuda[0] &&
         (!abi || *abi == torch_rules().traits(release.minor, cuda, arch).cxx11_abi);
}

}  // namespace

Matrix make_matrix(const std::vector<Candidate>& wheels, const std::string& package,
                   const Specifier& versions, const Environment& target) {
  std::map<Version, std::vector<Candidate>, std::greater<>> by_version;
  for (const auto& wheel : wheels) {
    if (!wheel.listed.yanked && !(wheel.file.version.is_prerelease() && versions.empty())) {
      by_version[wheel.file.version.without_local()].push_back(wheel);
    }
  }
  if (const auto pinned = versions.pinned()) {
    by_version[*pinned];
  }

  Matrix matrix{package};
  for (const auto& [version, candidates] :
       by_version | std::views::take(versions.empty() ? 1 : by_version.size())) {
    std::map<uint64_t, std::vector<const Candidate*>> by_python;
    for (uint64_t minor = k_oldest_python; minor <= k_newest_python; ++minor) {
      const TagSet tags({"cpython", Version::of({3, minor}), fmt::format("cp3{}", minor),
                         target.arch, false, Version::of({2, 50})});
      auto& fitting = by_python[minor];
      for (const auto& candidate : candidates) {
        if (!tags.fit(candidate.file).mismatch) {
          fitting.push_back(&candidate);
        }
      }
    }
    for (const auto& release : torch_rules().releases | std::views::reverse) {
      for (const auto& cuda : release.cuda) {
        for (const auto& [minor, fitting] : by_python) {
          const auto python = Version::of({3, minor});
          if (!release.python.allows(python)) {
            continue;
          }
          const bool here =
              target.python && target.torch && target.python->version.minor() == python &&
              target.torch->version.minor() == release.minor && target.torch->cuda == cuda;
          matrix.cells.push_back({version.str(), release.minor.str(), cuda.str(),
                                  channel_of({.cuda = cuda}), python.str(),
                                  std::ranges::any_of(fitting,
                                                      [&](const Candidate* candidate) {
                                                        return serves(*candidate, release, cuda,
                                                                      target.arch);
                                                      }),
                                  here});
        }
      }
    }
  }
  return matrix;
}

}  // namespace whlfit
