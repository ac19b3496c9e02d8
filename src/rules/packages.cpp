#include "whlfit/rules/packages.hpp"

#include "whlfit/base/json.hpp"
#include "whlfit/base/patterns.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/gpu_code.hpp"
#include "whlfit/model/stored.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/model/wheel_facts.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/gpu_names.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

Strings project_names(const JsonView& json) {
  Strings names;
  for (const auto& name : json.texts()) {
    names.push_back(normal_name(name));
  }
  return names;
}

Publisher::Build read_build(const JsonView& row) {
  row.allow_only({"package", "versions", "release", "torch", "cuda", "platform", "glibc_needed",
                  "glibc_enough", "gpu_code", "cxx11_abi", "nightly", "lacks"});
  BuildKnowledge facts{.glibc_needed = optional_version(row["glibc_needed"]),
                       .glibc_enough = optional_version(row["glibc_enough"]),
                       .abi = abi_from_flag(row["cxx11_abi"].optional_flag()),
                       .nightly = row["nightly"].flag(),
                       .lacks = row["lacks"].text()};
  if (row["gpu_code"].present()) {
    facts.gpu_code = GpuCode::of(row["gpu_code"].texts());
  }
  return {.package = normal_name(row["package"].text()),
          .versions = specifier_at(row["versions"]),
          .release = specifier_at(row["release"]),
          .torch = specifier_at(row["torch"]),
          .cuda = specifier_at(row["cuda"]),
          .platform = row["platform"].text(),
          .facts = std::move(facts)};
}

Publisher::Index read_index(const JsonView& row) {
  row.allow_only({"url", "packages", "channels", "torch", "flat", "reserve", "files", "only_for"});
  Publisher::Index index{row["url"].required_text(), project_names(row["packages"]),
                         row["channels"].texts(),    specifier_at(row["torch"]),
                         row["flat"].flag(),         row["reserve"].flag()};
  index.only_for = row["only_for"].text();
  if (!has(Strings{"", "linux", "windows", "rocm"}, index.only_for)) {
    row["only_for"].fail(R"(must be "linux", "windows" or "rocm")");
  }
  for (const auto& file : row["files"].items()) {
    file.allow_only({"url", "versions"});
    index.files.emplace_back(file["url"].required_text(), file["versions"].texts());
  }
  return index;
}

void read_origins(const JsonView& row, PackageRules& package) {
  if (row["compiled"].present() || package.needs_cuda) {
    package.compiled = specifier_at(row["compiled"]);
  }
  if (const auto namesake = row["namesake"]; namesake.present()) {
    namesake.allow_only({"versions", "is"});
    package.impostor = {specifier_at(namesake["versions"]), namesake["is"].required_text()};
  } else if (row["placeholder"].present()) {
    package.impostor = {specifier_at(row["placeholder"])};
  }
  for (const auto& [key, needs] :
       {std::pair{"needs", &package.needs}, {"undeclared", &package.undeclared}}) {
    for (const auto& need : row[key].items()) {
      need.allow_only({"versions", "package"});
      needs->emplace_back(specifier_at(need["versions"]),
                          normal_name(need["package"].required_text()));
    }
  }
}

std::vector<PackageRules::GpuLimit> read_gpu_limits(const JsonView& rows) {
  std::vector<PackageRules::GpuLimit> limits;
  for (const auto& limit : rows.items()) {
    limit.allow_only({"versions", "lowest", "highest", "reason", "only_backward"});
    limits.push_back({specifier_at(limit["versions"]), capability_at(limit["lowest"]),
                      capability_at(limit["highest"]), limit["reason"].required_text(),
                      limit["only_backward"].flag()});
  }
  return limits;
}

PackageRules::Build read_source_build(const JsonView& row) {
  row.allow_only({"from", "on_index", "without_torch", "helpers", "variables", "architectures",
                  "gigabytes_per_job", "takes", "gpus"});
  const Strings times{"", "seconds", "minutes", "an hour"};
  const auto takes = std::ranges::find(times, row["takes"].text());
  if (takes == times.end()) {
    row["takes"].fail(R"(must be "seconds", "minutes" or "an hour")");
  }
  PackageRules::Build build{.from = row["from"].text(),
                            .is_on_index = row["on_index"].flag(),
                            .without_torch = row["without_torch"].flag(),
                            .helpers = row["helpers"].texts(),
                            .variables = row["variables"].texts(),
                            .architectures_variable = row["architectures"].text(),
                            .takes = static_cast<BuildTime>(takes - times.begin()),
                            .gpus = read_gpu_limits(row["gpus"])};
  if (row["gigabytes_per_job"].number() > 0) {
    build.gigabytes_per_job = row["gigabytes_per_job"].number();
  }
  return build;
}

void read_advice(const JsonView& row, PackageRules& package) {
  row["advice_on"].allow_only({"linux", "windows", "macos", "rocm"});
  for (const auto& [where, fix] : row["advice_on"].members()) {
    fix.allow_only({"description", "command", "torch", "otherwise"});
    auto& advice = package.advice_on[where];
    advice.fix = {fix["description"].required_text(), fix["command"].text()};
    if (fix["torch"].present()) {
      advice.torch = Version::require(fix["torch"].required_text());
      advice.otherwise = fix["otherwise"].required_text();
    }
  }
  for (const auto& [torch, versions] : row["versions_for_torch"].members()) {
    package.versions_for_torch[Version::require(torch)] = specifier_at(versions);
  }
  for (const auto& [cuda, line] : row["builds_for_cuda"].members()) {
    package.builds_for_cuda[Version::require(cuda)[0]] =
        Requirement::parse(line.required_text()).str();
  }
}

}  // namespace

bool Publisher::Index::serves(const Environment& target) const {
  return only_for.empty() || only_for == name_of(target.system) ||
         (only_for == "rocm" && target.is_linux() && target.has_amd_gpu());
}

const PackageRules::Advice* PackageRules::advice_for(const Environment& target) const {
  // The advice for Windows is about CUDA's builds, and that for ROCm about Linux.
  if (target.is_windows() && target.has_amd_gpu()) {
    return nullptr;
  }
  const auto found = advice_on.find(
      std::string(target.is_linux() && target.has_amd_gpu() ? "rocm" : name_of(target.system)));
  return found == advice_on.end() ? nullptr : &found->second;
}

bool Publisher::is_official_for(std::string_view project) const {
  return matches_any(std::string(project), official_for);
}

Publisher Publisher::read(const JsonView& row) {
  row.allow_only({"name", "source", "urls", "official_for", "indexes", "builds", "dotless_torch",
                  "label_in_path", "abi_follows_torch", "forbidden_means_missing"});
  if (!row["name"].present()) {
    row.fail("needs a name");
  }
  const auto dotless = row["dotless_torch"].text();
  if (!has(Strings{"", "minor", "patch"}, dotless)) {
    row["dotless_torch"].fail(R"(must be "minor" or "patch")");
  }
  Publisher publisher{.name = row["name"].required_text(),
                      .urls = row["urls"].texts(),
                      .official_for = project_names(row["official_for"]),
                      .dotless_torch = dotless == "patch" ? Dotless::patch : Dotless::minor,
                      .label_in_path = row["label_in_path"].flag(),
                      .abi_follows_torch = row["abi_follows_torch"].flag(),
                      .forbidden_means_missing = row["forbidden_means_missing"].flag()};
  for (const auto& index : row["indexes"].items()) {
    publisher.indexes.push_back(read_index(index));
  }
  for (const auto& build : row["builds"].items()) {
    publisher.builds.push_back(read_build(build));
  }
  return publisher;
}

bool PackageRules::is_named_for_cuda() const {
  return std::ranges::any_of(builds_for_cuda, [&](const auto& row) {
    return project_required_by(row.second) != project_required_by(builds_for_cuda.begin()->second);
  });
}

bool PackageRules::is_prebuilt_in(const Environment& target) const {
  return std::ranges::any_of(prebuilt_in, [&](const auto& other) {
    return target.package(other) != nullptr || target.asked_for.contains(other);
  });
}

std::optional<Specifier> PackageRules::release_for(const Version& torch) const {
  if (torch.is_prerelease()) {
    return std::nullopt;
  }
  if (const auto row = versions_for_torch.find(torch.minor()); row != versions_for_torch.end()) {
    return row->second;
  }
  for (const auto& [version, wanted] : torch_for | std::views::reverse) {
    if (wanted.allows(torch.without_local())) {
      return Specifier::parse("==" + version.str());
    }
  }
  return std::nullopt;
}

ModuleOwner ModuleOwner::read(const JsonView& row) {
  row.allow_only({"name", "source", "modules", "dropped"});
  ModuleOwner owner{normal_name(row["name"].required_text()), row["modules"].texts()};
  for (const auto& gone : row["dropped"].items()) {
    gone.allow_only({"from", "until", "module", "names"});
    owner.dropped.push_back({version_at(gone["from"]), optional_version(gone["until"]),
                             gone["module"].text(), gone["names"].texts()});
  }
  return owner;
}

const PackageRules::LibraryVariable* PackageRules::library_variable(
    const std::optional<Version>& version, bool is_for_rocm) const {
  const auto found = std::ranges::find_if(library_variables, [&](const LibraryVariable& one) {
    return one.is_for_rocm == is_for_rocm && version && one.versions.allows(*version);
  });
  return found == library_variables.end() ? nullptr : &*found;
}

PackageRules PackageRules::read(const JsonView& row) {
  row.allow_only({"name",
                  "source",
                  "modules",
                  "optional",
                  "chosen_by_gpu",
                  "takes_nearest_from",
                  "library_variables",
                  "unused_from_torch",
                  "gpu_limits",
                  "version_limits",
                  "opens_libraries",
                  "needs_nvcc",
                  "prebuilt_in",
                  "needs_cuda",
                  "also_uses_cpu",
                  "undeclared",
                  "follows_torch",
                  "source_only",
                  "on_default_index",
                  "build",
                  "alternative",
                  "torch_for",
                  "smoke_test",
                  "compiled",
                  "namesake",
                  "placeholder",
                  "needs",
                  "fails_beside",
                  "prebuilt_for",
                  "opens_unless_set",
                  "advice_on",
                  "versions_for_torch",
                  "builds_for_cuda",
                  "comes_with_torch",
                  "names_in_errors"});
  if (!row["name"].present()) {
    row.fail("needs a name");
  }

  PackageRules package{.name = normal_name(row["name"].required_text()),
                       .modules = row["modules"].texts(),
                       .names_in_errors = row["names_in_errors"].texts(),
                       .optional = row["optional"].texts(),
                       .chosen_by_gpu = row["chosen_by_gpu"].texts(),
                       .gpu_limits = read_gpu_limits(row["gpu_limits"]),
                       .opens_libraries = row["opens_libraries"].texts(),
                       .opens_unless_set = row["opens_unless_set"].text(),
                       .needs_nvcc = row["needs_nvcc"].flag(),
                       .prebuilt_in = project_names(row["prebuilt_in"]),
                       .prebuilt_for = specifier_at(row["prebuilt_for"]),
                       .needs_cuda = row["needs_cuda"].flag(),
                       .also_uses_cpu = row["also_uses_cpu"].flag(),
                       .follows_torch = row["follows_torch"].flag(),
                       .comes_with_torch = row["comes_with_torch"].flag(),
                       .source_only = row["source_only"].flag(),
                       .on_default_index = row["on_default_index"].flag(),
                       .build = read_source_build(row["build"]),
                       .alternative = row["alternative"].text()};
  read_origins(row, package);
  read_advice(row, package);
  for (const auto& clash : row["fails_beside"].items()) {
    clash.allow_only({"versions", "package", "unless", "reason"});
    package.fails_beside.push_back(
        {specifier_at(clash["versions"]), normal_name(clash["package"].required_text()),
         normal_name(clash["unless"].text()), clash["reason"].required_text()});
  }
  for (const auto& variable : row["library_variables"].items()) {
    variable.allow_only({"versions", "name", "for_rocm", "counts_if_empty", "refused"});
    package.library_variables.push_back(
        {specifier_at(variable["versions"]), variable["name"].required_text(),
         variable["for_rocm"].flag(), variable["counts_if_empty"].flag(),
         variable["refused"].flag()});
  }

  if (row["takes_nearest_from"].present()) {
    package.takes_nearest_from = version_at(row["takes_nearest_from"]);
  }
  if (row["unused_from_torch"].present()) {
    package.unused_from_torch = version_at(row["unused_from_torch"]);
  }
  if (row["smoke_test"].present()) {
    package.smoke_test = specifier_at(row["smoke_test"]);
  }
  for (const auto& [version, torch] : row["torch_for"].members()) {
    package.torch_for[Version::require(version)] = specifier_at(torch);
  }

  for (const auto& limit : row["version_limits"].items()) {
    limit.allow_only({"versions", "package", "accepts", "reason", "unless_set"});
    package.version_limits.push_back({specifier_at(limit["versions"]),
                                      {.name = normal_name(limit["package"].required_text()),
                                       .specifier = specifier_at(limit["accepts"])},
                                      limit["reason"].required_text(),
                                      limit["unless_set"].text()});
  }
  return package;
}

}  // namespace whlfit
