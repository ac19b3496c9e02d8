#include "whlfit/rules/cuda.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/causes/gpu.hpp"
#include "whlfit/model/code.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/platform.hpp"
#include "whlfit/model/problem.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/pep/specifier.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/layers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

std::vector<int> numbers_at(const JsonView& json) {
  std::vector<int> result;
  for (const auto& item : json.items()) {
    result.push_back(small_number(item));
  }
  return result;
}

CudaLibrary read_cuda_library(const JsonView& row) {
  row.allow_only({"name", "package", "sonames", "symbols", "needs", "with_torch", "preloaded_from",
                  "runtime", "must_match_torch", "opens_parts"});
  CudaLibrary library{.name = row["name"].required_text(),
                      .package = row["package"].required_text(),
                      .symbols = row["symbols"].texts(),
                      .needs = row["needs"].texts(),
                      .with_torch = row["with_torch"].flag(),
                      .runtime = row["runtime"].flag(),
                      .must_match_torch = row["must_match_torch"].flag(),
                      .preloaded_from = optional_version(row["preloaded_from"]),
                      .opens_parts = row["opens_parts"].flag()};
  for (const auto& [major, suffixes] : row["sonames"].members()) {
    for (const auto& suffix : suffixes.texts()) {
      library.sonames[Version::require(major)[0]].push_back(library.name + ".so." + suffix);
    }
  }
  return library;
}

void add_build_rules(BuildRules& build, const JsonView& json) {
  json.allow_only({"forge_from", "forge_packages", "older_channel", "older_packages",
                   "target_folders", "usual_toolkit", "usual_gcc", "architectures", "helpers",
                   "helpers_for_torch", "variables"});
  lay_over(build.forge_from, json["forge_from"]);
  lay_over(build.forge_packages, json["forge_packages"]);
  lay_over(build.older_channel, json["older_channel"]);
  lay_over(build.older_packages, json["older_packages"]);
  lay_over(build.usual_toolkit, json["usual_toolkit"]);
  lay_over(build.usual_gcc, json["usual_gcc"]);
  append(build.architectures, numbers_at(json["architectures"]));
  lay_over(build.helpers, json["helpers"]);
  for (const auto& [versions, helper] : json["helpers_for_torch"].members()) {
    const auto torch = Specifier::parse(versions);
    if (!torch) {
      helper.fail("its key is no range of versions");
    }
    build.helpers_for_torch.emplace_back(*torch, helper.text());
  }
  lay_over(build.variables, json["variables"]);
  for (const auto& [arch, folder] : json["target_folders"].members()) {
    lay_over(build.target_folders[arch], folder);
  }
}

}  // namespace

void CudaRules::add(const JsonView& json) {
  json.allow_only({"source", "toolkits", "zstd_from", "own_code_only", "renamed_architectures",
                   "usual_architectures", "driver_libraries", "driver_symbols", "loaded_by",
                   "package_prefix", "toolkit_package", "unsuffixed_from", "libraries", "errors",
                   "build"});
  add_build_rules(build, json["build"]);
  lay_over(zstd_from, json["zstd_from"]);
  lay_over(driver_libraries, json["driver_libraries"]);
  lay_over(loaded_by, json["loaded_by"]);
  lay_over(package_prefix, json["package_prefix"]);
  lay_over(toolkit_package, json["toolkit_package"]);
  lay_over(unsuffixed_from, json["unsuffixed_from"]);
  append(own_code_only, numbers_at(json["own_code_only"]));
  append(usual_architectures, numbers_at(json["usual_architectures"]));
  for (const auto& row : json["renamed_architectures"].items()) {
    renamed_architectures[small_number(row["from"])] = small_number(row["to"]);
  }
  for (const auto& [name, patterns] : json["driver_symbols"].members()) {
    lay_over(driver_symbols[name], patterns);
  }
  for (const auto& row : json["toolkits"].items()) {
    row.allow_only({"cuda", "driver", "ptx", "gcc", "adds"});
    put_row(toolkits,
            {version_at(row["cuda"]), row["driver"].number(), small_number(row["ptx"]),
             row["gcc"].number(), numbers_at(row["adds"])},
            &Toolkit::cuda);
  }
  std::ranges::sort(toolkits, {}, &Toolkit::cuda);
  for (const auto& row : json["libraries"].items()) {
    put_row(libraries, read_cuda_library(row), &CudaLibrary::name);
  }
  for (const auto& row : json["errors"].items()) {
    row.allow_only({"number", "name", "code", "meaning", "fix", "command"});
    put_row(errors,
            {small_number(row["number"]),
             row["name"].required_text(),
             code_at(row["code"]),
             row["meaning"].required_text(),
             {row["fix"].required_text(), row["command"].text()}},
            &DriverError::number);
  }
}

std::string as_soname(std::string_view file_name) {
  if (!has_dll_name(file_name)) {
    return std::string(file_name);
  }
  const auto name = lower(cut(file_name, ".").first);
  auto [stem, rest] = cut(name, contains(name, "64_") ? "64_" : "_");
  // 110 is CUDA 11.0, and from 12 on Linux's names have the major alone.
  std::string number(cut(rest, "_").first);
  if (const auto digits = to_number(number); digits >= 100 && digits < 1000) {
    number = *digits >= 120 ? number.substr(0, 2) : number.insert(2, ".");
  }
  return fmt::format("lib{}.so.{}", stem, number);
}

std::vector<uint64_t> CudaLibrary::majors(std::string_view file_name) const {
  const auto wanted = lower(as_soname(file_name));
  std::vector<uint64_t> result;
  for (const auto& [major, names] : sonames) {
    const auto is_it = [&](const std::string& own) { return lower(own) == wanted; };
    if (std::ranges::any_of(names, is_it)) {
      result.push_back(major);
    }
  }
  return result;
}

Strings CudaLibrary::all_sonames() const {
  Strings all;
  for (const auto& [major, names] : sonames) {
    for (const auto& soname : names) {
      add_unique(all, soname);
    }
  }
  return all;
}

const Toolkit* CudaRules::first_toolkit_for(int capability) const {
  const auto first = std::ranges::find_if(
      toolkits, [&](const Toolkit& toolkit) { return has(toolkit.adds, capability); });
  return first == toolkits.end() ? nullptr : &*first;
}

const Toolkit* CudaRules::toolkit(const Version& cuda) const {
  const auto after = std::ranges::upper_bound(toolkits, cuda, {}, &Toolkit::cuda);
  return after == toolkits.begin() ? nullptr : &*std::prev(after);
}

Driver CudaRules::driver(const std::string& version) const {
  const uint64_t branch = Version::require(version, "driver version")[0];
  // The CUDA before the first that the rules have.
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

std::optional<Version> CudaRules::cuda_needed(const GpuImage& image) const {
  auto needed = image.zstd ? std::optional(zstd_from) : std::nullopt;
  if (!image.ptx || image.ptx_isa == 0) {
    return needed;
  }
  const auto first =
      std::ranges::find_if(toolkits, [&](const Toolkit& row) { return row.ptx >= image.ptx_isa; });
  // Past the table, PTX 9.6 is taken to come with CUDA 13.6.
  const auto isa = static_cast<uint64_t>(image.ptx_isa);
  const auto by_isa = first != toolkits.end() ? first->cuda : Version::of({isa / 10 + 4, isa % 10});
  return std::max(needed, std::optional(by_isa));
}

uint64_t CudaRules::oldest_driver(const GpuCode& code, uint64_t cuda_major) const {
  auto cuda = cuda_major > 0 ? std::optional(Version::of({cuda_major, 0})) : std::nullopt;
  const bool has_whole = code.has_whole_container();
  for (const auto& group : code.groups) {
    // Entries that a sample met in passing may lie outside the GPU code.
    if (has_whole && !group.is_placed()) {
      continue;
    }
    for (const auto& image : group.images) {
      cuda = image.ptx ? cuda : std::max(cuda, cuda_needed(image));
    }
  }
  return cuda ? driver_for(*cuda) : 0;
}

uint64_t CudaRules::major_that_built(const GpuCode& code) const {
  uint64_t major = 0;
  for (const auto& group : code.groups) {
    for (const auto& image : group.images) {
      if (image.ptx && image.ptx_isa != 0) {
        major = std::max(major, cuda_needed(image).value_or(Version())[0]);
      }
    }
  }
  return major;
}

bool CudaRules::runs_on(const GpuImage& image, int capability) const {
  const auto current_name = [&](int architecture) {
    const auto renamed = renamed_architectures.find(architecture);
    return renamed == renamed_architectures.end() ? architecture : renamed->second;
  };
  const int built = current_name(image.architecture);
  const int gpu = current_name(capability);
  if (image.suffix == 'a') {
    return built == gpu;
  }
  const bool for_any_later_gpu = image.ptx && image.suffix == 0;
  return built <= gpu && (built / 10 == gpu / 10 || for_any_later_gpu);
}

const CudaLibrary* CudaRules::library(std::string_view file_name) const {
  if (has_dll_name(file_name)) {
    const auto soname = as_soname(file_name);
    const auto found = std::ranges::find(libraries, soname.substr(0, soname.find_first_of("._-")),
                                         [](const CudaLibrary& one) { return lower(one.name); });
    return found == libraries.end() || !contains(file_name, "_") ? nullptr : &*found;
  }
  // libcudnn_ops.so.9 is part of libcudnn, and libcudart-d0da41ae.so.11.0 is a bundled libcudart.
  const auto found = std::ranges::find(
      libraries, file_name.substr(0, file_name.find_first_of("._-")), &CudaLibrary::name);
  return found == libraries.end() ? nullptr : &*found;
}

bool CudaRules::is_driver_library(const std::string& file_name) const {
  return matches_any(library_key(file_name), driver_libraries);
}

std::string CudaRules::folder_in(const std::string& site) const {
  return join_path(site, cut(package_prefix, "-").first);
}

std::string CudaRules::package_of(const CudaLibrary& library, uint64_t major) const {
  const bool suffixed = major < unsuffixed_from || library.sonames.empty();
  return suffixed ? fmt::format("{}-cu{}", library.package, major) : library.package;
}

const DriverError* CudaRules::error(int number) const {
  const auto found = std::ranges::find(errors, number, &DriverError::number);
  return found == errors.end() ? nullptr : &*found;
}

Problem CudaRules::failure(int number, std::string call) const {
  const auto* known = error(number);
  const auto code = known != nullptr ? known->code : Code::probe_failed;
  return {DriverFailed{code, number, std::move(call)},
          code == Code::no_gpu ? Certainty::open : Certainty::observed};
}

std::pair<std::string, std::optional<uint64_t>> split_cuda_suffix(const std::string& package) {
  const size_t suffix = package.rfind("-cu");
  const auto major =
      suffix == std::string::npos ? std::nullopt : to_number(package.substr(suffix + 3));
  return {major ? package.substr(0, suffix) : package, major};
}

}  // namespace whlfit
