#include "whlfit/resolve/shortlist.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_rejections_kept = 8;

struct Parsed {
  const ProjectListing::File* file;
  WheelName name;
  Version version;  ///< Without the local part.
};

/// What other installed packages require of this one.
std::vector<std::pair<std::string, Specifier>> limits_on(const std::string& project,
                                                         const Environment& target) {
  std::vector<std::pair<std::string, Specifier>> limits;
  for (const auto& package : target.packages) {
    Strings lines = package.requires_dist;
    std::erase_if(lines,
                  [&](const std::string& line) { return !normal_name(line).starts_with(project); });
    for (const auto& requirement : applicable(lines, target.markers())) {
      if (requirement.name == project && package.name != project) {
        limits.emplace_back(package.name, requirement.specifier);
      }
    }
  }
  return limits;
}

/// Drops what the packaging standards leave out unless it is asked for, and older majors.
void drop_unasked(std::vector<Parsed>& wheels, const Requirement& requirement, bool any_major) {
  const auto drop_if_others = [&](const auto& unwanted) {
    if (!std::ranges::all_of(wheels, unwanted)) {
      std::erase_if(wheels, unwanted);
    }
  };
  if (!requirement.specifier.pinned()) {
    std::erase_if(wheels,
                  [](const Parsed& wheel) { return wheel.file->listed.yanked.has_value(); });
  }
  if (!requirement.specifier.mentions_prerelease()) {
    drop_if_others([](const Parsed& wheel) { return wheel.version.is_prerelease(); });
  }
  if (wheels.empty() || any_major || !requirement.specifier.empty() ||
      Catalogue::get().package(requirement.name).follows_torch) {
    return;
  }
  const uint64_t major = std::ranges::max_element(wheels, {}, &Parsed::version)->version[0];
  std::erase_if(wheels, [&](const Parsed& wheel) { return wheel.version[0] != major; });
}

/// A toolkit newer than torch's may call what torch's CUDA libraries lack.
uint64_t cuda_distance(const Label& label, const Environment& target) {
  if (!label.cuda || label.cuda->release.size() < 2 || !target.torch || !target.torch->cuda) {
    return 0;
  }
  const uint64_t built = (*label.cuda)[1];
  const uint64_t have = (*target.torch->cuda)[1];
  return built <= have ? have - built : 100 + built - have;
}

auto rank_of(const Shortlist::Entry& entry, const Environment& target) {
  const auto& candidate = entry.candidate;
  const auto& label = candidate.label;
  const auto served = target.gpus.empty() && candidate.known.gpu_code
                          ? static_cast<long>(candidate.known.gpu_code->names(false).size())
                          : 0;
  const bool other_patch = target.torch && label.torch && label.torch->release.size() > 2 &&
                           *label.torch != target.torch->version.base();
  const bool name_lies =
      label.cxx11_abi && candidate.known.cxx11_abi && label.cxx11_abi != candidate.known.cxx11_abi;
  // Smaller is better in the first part, and larger in the second.
  return std::pair{
      std::tuple{candidate.listed.yanked.has_value(), !candidate.official, entry.doubts.size(),
                 label.accelerator.empty(), name_lies, other_patch, -served,
                 cuda_distance(label, target), entry.tag_priority},
      std::tuple{to_number(candidate.file.build.substr(
                     0, candidate.file.build.find_first_not_of("0123456789"))),
                 Version::parse(candidate.release), !candidate.listed.sha256.empty()}};
}

void put_best_first(std::vector<Shortlist::Entry>& entries, const Environment& target) {
  std::vector<std::tuple<Version, decltype(rank_of(entries[0], target)), size_t>> keys;
  for (const auto& entry : entries) {
    keys.emplace_back(entry.candidate.file.version.without_local(), rank_of(entry, target),
                      keys.size());
  }
  std::ranges::stable_sort(keys, [](const auto& a, const auto& b) {
    const auto& [a_version, a_rank, a_index] = a;
    const auto& [b_version, b_rank, b_index] = b;
    return std::tie(b_version, a_rank.first, b_rank.second) <
           std::tie(a_version, b_rank.first, a_rank.second);
  });
  std::vector<Shortlist::Entry> sorted;
  for (const auto& key : keys) {
    sorted.push_back(std::move(entries[std::get<size_t>(key)]));
  }
  entries = std::move(sorted);
}

}  // namespace

bool names_its_torch(const Candidate& candidate) {
  return candidate.label.torch || !candidate.label.ngc.empty() || !candidate.known.torch.empty();
}

Shortlist make_shortlist(const ProjectListing& listing, const Requirement& requirement,
                         const Environment& target, ShortlistOptions options) {
  Shortlist shortlist;
  std::vector<Parsed> wheels;
  wheels.reserve(listing.files.size());
  for (const auto& file : listing.files) {
    auto name = WheelName::parse(percent_decode(base_name(cut(file.listed.url, "?").first)));
    if (!name || name->name != requirement.name) {
      continue;
    }
    ++shortlist.listed;
    if (!requirement.specifier.allows(name->version)) {
      continue;
    }
    auto version = name->version.without_local();
    wheels.push_back({&file, std::move(*name), std::move(version)});
  }
  drop_unasked(wheels, requirement, options.any_major);
  if (!wheels.empty()) {
    shortlist.newest = std::ranges::max_element(wheels, {}, &Parsed::version)->version;
  }

  const auto tags = target.tags();
  const auto limits = limits_on(requirement.name, target);
  std::unordered_map<std::string, TagSet::Fit> fits;
  const Parsed* nearest_by_tag = nullptr;
  auto nearest_mismatch = TagMismatch::system;
  for (auto& wheel : wheels) {
    auto [known, is_new] = fits.try_emplace(wheel.name.tag());
    if (is_new) {
      known->second = tags.fit(wheel.name);
    }
    const auto mismatch = known->second.mismatch;
    if (mismatch && *mismatch != TagMismatch::libc) {
      if (nearest_by_tag == nullptr || std::tie(*mismatch, wheel.version) >
                                           std::tie(nearest_mismatch, nearest_by_tag->version)) {
        std::tie(nearest_by_tag, nearest_mismatch) = std::pair{&wheel, *mismatch};
      }
      continue;
    }
    auto candidate = make_candidate(wheel.file->listed, std::move(wheel.name));
    candidate.from_built_in_source = wheel.file->built_in;
    auto findings = judge_candidate(candidate, target);
    if (mismatch) {
      findings.push_back(tag_finding(candidate.file, *mismatch, target));
    }
    for (const auto& [package, allowed] : limits) {
      if (!allowed.allows(candidate.file.version)) {
        findings.push_back({Code::version_conflict, Severity::error,
                            fmt::format("the installed {} requires {}{}", package, requirement.name,
                                        allowed.str())});
      }
    }
    if (options.official_only && !candidate.official) {
      findings.push_back(
          {Code::third_party, Severity::error,
           fmt::format("published by {}, which --official-only rules out", candidate.publisher)});
    }
    if (const auto* error = first_error(findings)) {
      shortlist.rejected.push_back(
          {std::move(candidate.listed.url), *error, std::move(wheel.version),
           candidate.label.torch && target.torch
               ? release_distance(*candidate.label.torch, target.torch->version)
               : 0});
    } else {
      shortlist.entries.push_back(
          {std::move(candidate), known->second.priority, std::move(findings)});
    }
  }
  if (nearest_by_tag != nullptr) {
    shortlist.rejected.push_back({nearest_by_tag->file->listed.url,
                                  tag_finding(nearest_by_tag->name, nearest_mismatch, target),
                                  nearest_by_tag->version});
  }
  put_best_first(shortlist.entries, target);
  return shortlist;
}

void keep_nearest(std::vector<Rejection>& rejected) {
  // The order in which a wheel meets its obstacles: one that fails later came nearer.
  constexpr std::array k_funnel{Code::wheel_tag,        Code::torch_mismatch, Code::torch_replaced,
                                Code::torch_not_cuda,   Code::cuda_runtime,   Code::torch_abi,
                                Code::glibc_too_old,    Code::driver_too_old, Code::gpu_arch,
                                Code::version_conflict, Code::third_party};
  const auto nearness = [&](const Rejection& rejection) {
    return std::tuple<bool, long, long, const Version&>(
        rejection.opened, std::ranges::find(k_funnel, rejection.reason.code) - k_funnel.begin(),
        -static_cast<long>(rejection.torch_distance), rejection.version);
  };
  const auto kept =
      rejected.begin() + static_cast<long>(std::min(rejected.size(), k_rejections_kept));
  std::ranges::partial_sort(rejected, kept, [&](const Rejection& a, const Rejection& b) {
    return nearness(a) != nearness(b) ? nearness(a) > nearness(b) : a.url < b.url;
  });
  rejected.erase(kept, rejected.end());
}

}  // namespace whlfit
