#include "whlfit/rules/platform.hpp"

#include "whlfit/base/embedded.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/rules/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

JsonView rules_file(const std::string& name) {
  return JsonView::parse(embedded(name), name);
}
Version version_at(const JsonView& json) {
  return Version::require(json.required_text());
}

std::vector<int> numbers(const JsonView& json) {
  std::vector<int> result;
  for (const auto& item : json.items()) {
    result.push_back(static_cast<int>(item.number()));
  }
  return result;
}

TorchRules read_torch_rules() {
  const auto file = rules_file("rules/torch.json");
  const auto json = file["torch"];
  TorchRules rules{file["date"].required_text(),          json["index"].required_text(),  {}, {},
                   version_at(json["aarch64_cuda_from"]), version_at(json["numpy2_from"])};
  for (const auto& row : json["releases"].items()) {
    TorchRelease release{
        version_at(row["minor"]), specifier_at(row["python"]), {}, version_at(row["glibc"])};
    for (const auto& cuda : row["cuda"].items()) {
      release.cuda.push_back(version_at(cuda));
    }
    rules.releases.push_back(std::move(release));
  }
  for (const auto& row : json["variants"].items()) {
    rules.variants.push_back({specifier_at(row["torch"]), specifier_at(row["cuda"]),
                              row["arch"].text(), row["label"].text(),
                              row["cxx11_abi"].optional_flag(), optional_version(row["glibc"]),
                              row["gpu_code"].texts()});
  }
  return rules;
}

CudaRules read_cuda_rules() {
  const auto json = rules_file("rules/cuda.json")["cuda"];
  CudaRules rules{{},
                  version_at(json["zstd_from"]),
                  numbers(json["own_code_only"]),
                  json["driver_libraries"].texts()};
  for (const auto& row : json["toolkits"].items()) {
    rules.toolkits.push_back({version_at(row["cuda"]), row["driver"].number(),
                              static_cast<int>(row["ptx"].number()), row["gcc"].number(),
                              numbers(row["adds"])});
  }
  for (const auto& row : json["libraries"].items()) {
    CudaLibrary library{
        row["name"].required_text(), row["package"].required_text(), {},
        row["symbols"].texts(),      row["with_torch"].flag(),       row["needs"].texts()};
    for (const auto& [major, suffixes] : row["sonames"].members()) {
      for (const auto& suffix : suffixes.texts()) {
        library.sonames[Version::require(major)[0]].push_back(library.name + ".so." + suffix);
      }
    }
    rules.libraries.push_back(std::move(library));
  }
  for (const auto& row : json["errors"].items()) {
    rules.errors.push_back({static_cast<int>(row["number"].number()),
                            row["name"].required_text(),
                            code_at(row["code"]),
                            row["meaning"].required_text(),
                            {row["fix"].required_text(), row["command"].text()}});
  }
  return rules;
}

SystemRules read_system_rules() {
  const auto json = rules_file("rules/systems.json")["systems"];
  SystemRules rules{
      {}, {}, version_at(json["exec_stack_refused_from"]), json["glibc_libraries"].texts()};
  for (const auto& row : json["distributions"].items()) {
    rules.distributions.push_back({row["name"].required_text(), row["pattern"].required_text(),
                                   version_at(row["glibc"]), version_at(row["glibcxx"]),
                                   version_at(row["cxxabi"])});
  }
  for (const auto& [name, release] : json["named_glibc_versions"].members()) {
    rules.named_glibc_versions[name] = version_at(release);
  }
  for (const auto& [name, prefixes] : json["base_libraries"].members()) {
    rules.base_libraries[name] = prefixes.texts();
  }
  for (const auto& [name, package] : json["apt_packages"].members()) {
    rules.apt_packages[name] = package.required_text();
  }
  return rules;
}

}  // namespace

uint64_t release_distance(const Version& a, const Version& b) {
  // 1.13 was the last before 2.0.
  const auto position = [](const Version& version) { return version[0] * 14 + version[1]; };
  return std::max(position(a), position(b)) - std::min(position(a), position(b));
}

const TorchRules& torch_rules() {
  static const TorchRules rules = read_torch_rules();
  return rules;
}

const CudaRules& cuda_rules() {
  static const CudaRules rules = read_cuda_rules();
  return rules;
}

const SystemRules& system_rules() {
  static const SystemRules rules = read_system_rules();
  return rules;
}

const TorchRelease* TorchRules::release(const Version& version) const {
  const auto found = std::ranges::find(releases, version.minor(), &TorchRelease::minor);
  return found == releases.end() ? nullptr : &*found;
}

TorchRules::Traits TorchRules::traits(const Version& version, const std::optional<Version>& cuda,
                                      const std::string& arch) const {
  Traits result;
  if (const auto* known = release(version)) {
    result.glibc = known->glibc;
  }
  const auto base = version.base();
  for (const auto& row : variants) {
    if (!row.torch.allows(base) || (!row.cuda.empty() && !(cuda && row.cuda.allows(*cuda))) ||
        (!row.arch.empty() && row.arch != arch) ||
        (!row.label.empty() && !glob_match(row.label, version.local))) {
      continue;
    }
    result.cxx11_abi = row.cxx11_abi.value_or(result.cxx11_abi);
    if (row.glibc) {
      result.glibc = row.glibc;
    }
    if (!row.gpu_code.empty()) {
      result.gpu_code = row.gpu_code;
    }
  }
  return result;
}

std::vector<uint64_t> CudaLibrary::majors(std::string_view file_name) const {
  std::vector<uint64_t> result;
  for (const auto& [major, names] : sonames) {
    if (has(names, file_name)) {
      result.push_back(major);
    }
  }
  return result;
}

const Toolkit* CudaRules::toolkit(const Version& cuda) const {
  const auto after = std::ranges::upper_bound(toolkits, cuda, {}, &Toolkit::cuda);
  return after == toolkits.begin() ? nullptr : &*std::prev(after);
}

Driver CudaRules::driver(const std::string& version) const {
  const uint64_t branch = Version::require(version, "driver version")[0];
  Driver result{version, Version::of({10, 2})};
  for (const auto& row : toolkits) {
    if (row.driver <= branch) {
      result.cuda = row.cuda;
    }
  }
  return result;
}

uint64_t CudaRules::driver_for(const Version& cuda) const {
  const auto* known = toolkit(cuda);
  return known != nullptr && known->cuda[0] == cuda[0] ? known->driver : 0;
}

const CudaLibrary* CudaRules::library(std::string_view file_name) const {
  // libcudnn_ops.so.9 is part of libcudnn, and libcudart-d0da41ae.so.11.0 is a bundled libcudart.
  const auto found = std::ranges::find(
      libraries, file_name.substr(0, file_name.find_first_of("._-")), &CudaLibrary::name);
  return found == libraries.end() ? nullptr : &*found;
}

bool CudaRules::is_driver_library(const std::string& file_name) const {
  return std::ranges::any_of(
      driver_libraries, [&](const std::string& pattern) { return glob_match(pattern, file_name); });
}

Finding CudaRules::explain_error(int number, std::string_view during) const {
  const auto known = std::ranges::find(errors, number, &DriverError::number);
  if (known == errors.end()) {
    return {Code::probe_failed,
            Severity::error,
            fmt::format("{} failed with CUDA error {}", during, number),
            {},
            {{"See what the driver says of the GPU.", "nvidia-smi"}}};
  }
  Finding finding{
      known->code,
      Severity::error,
      known->meaning,
      {fmt::format("{} failed with error {}, CUDA_ERROR_{}", during, number, known->name)},
      {known->fix}};
  return known->code == Code::no_gpu
             ? undecided(finding.code, finding.message, finding.evidence, finding.fixes)
             : finding;
}

std::optional<Version> SystemRules::glibc_release(std::string_view version_name) const {
  if (const auto named = named_glibc_versions.find(version_name);
      named != named_glibc_versions.end()) {
    return named->second;
  }
  return version_name.starts_with("GLIBC_") ? Version::parse(version_name.substr(6)) : std::nullopt;
}

const LinuxDistribution& SystemRules::typical(const Version& glibc) const {
  const auto after = std::ranges::upper_bound(distributions, glibc, {}, &LinuxDistribution::glibc);
  return after == distributions.begin() ? *after : *std::prev(after);
}

bool SystemRules::typically_has(const Version& glibc, std::string_view version_name) const {
  const auto [family, number] = cut(version_name, "_");
  const auto version = Version::parse(number);
  if (!version || (family != "GLIBCXX" && family != "CXXABI")) {
    return true;
  }
  return *version <= (family == "GLIBCXX" ? typical(glibc).glibcxx : typical(glibc).cxxabi);
}

}  // namespace whlfit
