#include "whlfit/render/phrases.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/model/assessment.hpp"
#include "whlfit/model/candidate.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/probe_results.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

/// The GPU generations that some code runs on.
struct Coverage {
  std::map<int, int> oldest_by_major;  ///< Machine code for sm_86 serves sm_86 to sm_89.
  std::set<int> single_chips;
  std::optional<int> oldest_ptx;

  void add(const GpuImage& image) {
    const int architecture = image.architecture;
    if (image.suffix == 'a') {
      single_chips.insert(architecture);
    } else if (image.ptx && image.suffix == 0) {
      oldest_ptx = std::min(oldest_ptx.value_or(architecture), architecture);
    } else {
      auto& oldest = oldest_by_major.try_emplace(architecture / 10, architecture).first->second;
      oldest = std::min(oldest, architecture);
    }
  }

  Strings parts(const Knowledge& rules) const {
    std::map<int, std::string> by_major;
    for (const auto& [major, oldest] : oldest_by_major) {
      int newest = oldest;
      for (const auto& kind : rules.gpus) {
        newest = kind.capability / 10 == major ? std::max(newest, kind.capability) : newest;
      }
      const auto last = newest == oldest ? "" : fmt::format(" to sm_{}", newest);
      by_major[major] = oldest % 10 == 0 && newest != oldest ? fmt::format("sm_{}x", major)
                                                             : fmt::format("sm_{}{}", oldest, last);
    }
    for (const int chip : single_chips) {
      by_major.emplace(chip / 10, fmt::format("sm_{}", chip));
    }
    Strings all;
    for (const auto& [major, part] : by_major) {
      all.push_back(part);
    }
    if (oldest_ptx) {
      all.push_back(fmt::format("any from sm_{} by compiling PTX", *oldest_ptx));
    }
    return all;
  }
};

std::string describe_accelerator(const TorchBuild& torch) {
  if (torch.cuda) {
    return "CUDA " + torch.cuda->str();
  }
  switch (torch.accelerator) {
    case Accelerator::cpu:
      return "CPU only";
    case Accelerator::rocm:
      return "ROCm";
    default:
      return std::string(name_of(torch.accelerator));
  }
}

}  // namespace

std::string describe(const Gpu& gpu) {
  return gpu.name.empty() ? fmt::format("sm_{}", gpu.capability)
                          : fmt::format("{} (sm_{})", gpu.name, gpu.capability);
}

std::string describe(std::span<const Gpu> gpus) {
  Strings kinds;
  for (const auto& gpu : gpus) {
    const auto count = std::ranges::count(gpus, gpu);
    add_unique(kinds, (count > 1 ? fmt::format("{} x ", count) : "") + describe(gpu));
  }
  return join(kinds, ", ");
}

std::string describe(const std::vector<AmdGpu>& gpus) {
  Strings kinds;
  for (const auto& gpu : gpus) {
    const auto count = std::ranges::count(gpus, gpu);
    add_unique(kinds,
               (count > 1 ? fmt::format("{} x ", count) : "") +
                   (gpu.name.empty() ? gpu.target : fmt::format("{} ({})", gpu.name, gpu.target)));
  }
  return join(kinds, ", ");
}

std::string describe_gpus(const Environment& target) {
  Strings kinds{describe(target.gpu_list()), describe(target.amd_gpus)};
  std::erase(kinds, "");
  return join(kinds, ", ");
}

std::string describe(const TorchBuild& torch) {
  Strings traits{describe_accelerator(torch), torch.abi ? describe(*torch.abi) : ""};
  std::erase(traits, "");
  return torch.version.str() + (traits.empty() ? "" : " (" + join(traits, ", ") + ")");
}

std::string describe(const Driver& driver) {
  if (driver.version.empty()) {
    return driver.cuda ? "for CUDA " + driver.cuda->str() : "";
  }
  return driver.version + (driver.cuda ? fmt::format(" (up to CUDA {})", driver.cuda->str()) : "");
}

std::string describe(StringAbi abi) {
  return abi == StringAbi::cxx11 ? "new C++ ABI" : "old C++ ABI";
}

std::string abi_label(StringAbi abi) {
  return abi == StringAbi::cxx11 ? "cxx11abiTRUE" : "cxx11abiFALSE";
}

std::string describe(const Publication& publication) {
  if (!publication.publisher.empty()) {
    return publication.publisher;
  }
  return publication.is_official() ? "its own project" : "a local file";
}

std::string describe_releases(const Strings& releases, const Knowledge& rules) {
  const auto all = rules.history().releases();
  Strings runs;
  for (size_t first = 0; first < all.size(); ++first) {
    if (!has(releases, all[first])) {
      continue;
    }
    size_t last = first;
    while (last + 1 < all.size() && has(releases, all[last + 1])) {
      ++last;
    }
    if (last == first) {
      runs.push_back(all[first]);
    } else if (last + 1 == all.size()) {
      runs.push_back(all[first] + " or later");
    } else {
      runs.push_back(all[first] + " to " + all[last]);
    }
    first = last;
  }
  return listed(runs, "or");
}

std::string describe_served(const Served& served, const Knowledge& rules) {
  Coverage coverage;
  for (const auto& group : served.code.groups) {
    for (const auto& image : group.images) {
      coverage.add(image);
    }
  }
  auto parts = coverage.parts(rules);
  const uint64_t driver =
      parts.empty() ? 0 : rules.cuda.oldest_driver(served.code, served.cuda_major);
  append(parts, rules.rocm.chips_of(served.code.amd));
  return listed(parts, "and", 30) +
         (driver > 0 ? fmt::format(", with driver {} or later", driver) : "");
}

Strings architectures(const std::vector<int>& capabilities) {
  Strings names;
  names.reserve(capabilities.size());
  for (const int capability : capabilities) {
    names.push_back(fmt::format("sm_{}", capability));
  }
  return names;
}

Strings architectures(const ServedTogether& served) {
  auto names = architectures(served.gpus);
  append(names, served.amd_gpus);
  return names;
}

Strings image_names(const GpuCode& code) {
  auto names = code.names(GpuCode::Form::machine_code);
  append(names, code.names(GpuCode::Form::ptx));
  append(names, code.amd.targets);
  return names;
}

std::string_view name_of(ProbeTest::Result result) {
  return std::array{"passed", "failed", "skipped"}.at(static_cast<size_t>(result));
}

Strings names_of(const std::vector<Unchecked>& checks, const Environment& target) {
  constexpr std::array k_names{"gpu", "driver", "torch", "binary", "sha256", "programs"};
  Strings names;
  for (const auto check : checks) {
    add_unique(names, k_names.at(static_cast<size_t>(check)));
  }
  if (target.os || (target.is_windows() && !target.pasted && target.loader.system_folder.empty())) {
    names.emplace_back("system libraries");
  }
  if (target.image && target.image->has_entry_point) {
    names.emplace_back("entrypoint");
  }
  return names;
}

std::string toml_string(const std::string& text) {
  return json_text(Json(text));
}

Strings texts_of(const std::vector<Version>& versions) {
  Strings texts;
  std::ranges::transform(versions, std::back_inserter(texts), &Version::str);
  return texts;
}

}  // namespace whlfit
