#include "whlfit/check/judge.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/check/link_findings.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/gather/target/torch.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

std::vector<const Library*> libraries_of(const std::vector<const Binary*>& binaries) {
  std::vector<const Library*> libraries;
  for (const auto* binary : binaries) {
    if (binary->elf) {
      libraries.push_back(binary->elf.get());
    }
  }
  return libraries;
}

Strings coming_with(const WheelFacts& facts, const Environment& target, const Strings& together) {
  Strings names;
  if (!facts.installed_in.empty()) {
    return names;
  }
  for (const auto& requirement : applicable(facts.metadata.requires_dist, target.markers())) {
    if (target.package(requirement.name) == nullptr && !has(together, requirement.name)) {
      names.push_back(requirement.name);
    }
  }
  return names;
}

/// Why a wheel that uses torch cannot be compared with this target's.
std::optional<Finding> torch_unknown(const TorchNeeds& needs, const Environment& target) {
  if (target.torch &&
      (!target.torch->described || TorchHistory::get().stand_in_for(*target.torch) != nullptr)) {
    const bool foreign = std::ranges::any_of(needs.libraries, [](const std::string& name) {
      return contains(name, "_hip") || contains(name, "_xpu");
    });
    const bool of_that_kind =
        target.torch->accelerator == "rocm" || target.torch->accelerator == "xpu";
    if (!(target.torch->described && foreign && of_that_kind)) {
      return std::nullopt;
    }
  }
  const auto releases =
      releases_of(TorchHistory::get().builds_with(needs.symbols, needs.libraries));
  Strings evidence;
  if (!releases.empty() && !needs.symbols.empty()) {
    evidence.push_back("it links with torch " + describe_releases(releases));
  }
  if (!target.torch) {
    return undecided(
        Code::package_missing, "it needs torch, and there is none here to compare it with",
        evidence,
        {{"Install torch first, or describe one with --torch, as in --torch 2.8.0+cu128."}});
  }
  return undecided(
      Code::unverified,
      fmt::format("whlfit has no record of what torch {} exports", target.torch->str()), evidence,
      {{"Run the check where that torch is installed, or pass a profile from there."}});
}

/// Keeps only what is wrong whatever the torch.
void forget_torch(Linking& linking) {
  auto& failures = linking.failures;
  failures.symbols.clear();
  failures.undecided.clear();
  const auto with_torch = [](const std::string& name) {
    return is_torch_library(name) || cuda_rules().library(name) != nullptr;
  };
  std::erase_if(failures.libraries, [&](const auto& missing) { return with_torch(missing.name); });
  for (auto& library : linking.libraries) {
    if (library.missing_versions.empty() &&
        std::ranges::all_of(library.missing_libraries, with_torch) && library.loads != true) {
      library.loads.reset();
    }
    std::erase_if(library.missing_symbols, is_torch_symbol);
  }
  linking.notes.clear();
  linking.wants = {};
}

Findings judge_modules(const std::vector<const Binary*>& required, const Environment& target) {
  Findings findings;
  const auto& python = target.python.value();
  const auto numpy = target.version_of("numpy");
  for (const auto* binary : required) {
    if (const auto abi = module_abi(binary->path);
        binary->python_module && !abi.empty() && abi != python.abi) {
      findings.push_back(
          {Code::python_abi,
           Severity::error,
           fmt::format("its modules are built for {}, and Python {} will not find them", abi,
                       python.str()),
           {binary->path}});
    }
    if (binary->numpy1_only && numpy >= Version::of({2})) {
      findings.push_back(
          {Code::numpy_abi,
           Severity::error,
           fmt::format("built for NumPy 1; you have {}", numpy.value_or(Version()).str()),
           {binary->path + " imports NumPy 1's C interface"},
           {{"Go back to NumPy 1.", install_command(target, {"numpy<2"})}}});
    }
  }
  return findings;
}

/// Two CUDA runtimes can share a process, but not streams, graphs or memory pools.
Findings judge_second_runtime(uint64_t major, const TorchNeeds& needs, const Environment& target) {
  if (major == 0 || needs.symbols.empty() || !target.torch || !target.torch->cuda ||
      major == (*target.torch->cuda)[0]) {
    return {};
  }
  auto finding = other_cuda_major(major, target);
  finding.severity = Severity::warning;
  finding.evidence.emplace_back(
      "it loads only because another CUDA is installed too, and the two would share one process");
  return {finding};
}

/// A described glibc comes without a libstdc++, so this machine's answers for it and may be too
/// kind.
Findings judge_described_libstdcxx(const std::vector<const Library*>& libraries,
                                   const Environment& target) {
  if (!target.libc || target.origin("glibc") != "option" || target.python.value().kind == "conda") {
    return {};
  }
  Strings lacking;
  for (const auto* library : libraries) {
    for (const auto& need : library->linkage.versions) {
      if (need.library == "libstdc++.so.6" &&
          !system_rules().typically_has(*target.libc, need.name)) {
        add_unique(lacking, need.name);
      }
    }
  }
  if (lacking.empty()) {
    return {};
  }
  return {{Code::libstdcxx_too_old,
           Severity::warning,
           fmt::format("needs {}, which a system with glibc {} usually lacks", listed(lacking),
                       target.libc->str()),
           {system_rules().typical(*target.libc).name + " does"}}};
}

void judge_gpus(const WheelFacts& facts, const std::vector<const Binary*>& required,
                const Environment& target, Judgement& judgement) {
  auto& result = judgement.result;
  GpuCode code;
  for (const auto* binary : required) {
    code.add(binary->gpu_code);
  }
  const uint64_t major = cuda_major_of(libraries_of(required));
  result.serves = describe_served(code, major);
  if (target.gpus.empty() || (code.groups.empty() && !code.complete)) {
    result.not_checked.emplace_back("gpu");
  }
  if (!target.driver.cuda && !code.groups.empty()) {
    result.not_checked.emplace_back("driver");
  }

  auto findings = judge_gpu_limits(
      facts.metadata.name, Version::parse(facts.metadata.version).value_or(Version()), target);
  const bool settled = !findings.empty();
  if (!settled) {
    findings = judge_gpu_code(code, target, "it");
  }
  if (!settled && !code.complete &&
      (verdict_of(findings) != Verdict::fits || code.groups.empty()) && !target.gpus.empty()) {
    for (const auto* binary : required) {
      if (!binary->gpu_code.complete && first_error(result.findings) == nullptr) {
        judgement.wants.whole.insert(binary->path);
      }
    }
    // Later source files may have what the first lacks.
    for (auto& finding : findings) {
      if (finding.code == Code::gpu_arch && finding.severity == Severity::error &&
          !facts.can_read_on) {
        finding = undecided(finding.code, finding.message + ", as far as it was read",
                            finding.evidence, {{"Pass --full to download and read all of it."}});
      }
    }
  }
  append(result.findings, findings);
  if (!code.groups.empty()) {
    append(result.findings, judge_driver(major, target, "it"));
  }
}

Findings judge_reach(const WheelFacts& facts, const Linking& linking, const Environment& target) {
  Findings findings;
  const Fix full{"Pass --full to download and read all of it."};
  for (const auto* binary : linking.required) {
    if (!binary->elf) {
      findings.push_back(undecided(Code::unverified,
                                   "its libraries cannot be read without a large download",
                                   {binary->path + " keeps its tables at its end"}, {full}));
    } else if (linking.wants.whole.contains(binary->path) && !facts.can_read_on) {
      findings.push_back({Code::unverified,
                          Severity::note,
                          "which libraries it needs is inferred from its first bytes",
                          {},
                          {full}});
    } else if (target.musl &&
               std::ranges::any_of(binary->elf->linkage.versions, [](const VersionNeed& need) {
                 return need.name.starts_with("GLIBC_");
               })) {
      findings.push_back(
          {Code::wheel_tag, Severity::error, "built for glibc; this system has musl"});
    } else if (target.musl) {
      findings.push_back(
          undecided(Code::unverified, "whlfit models glibc's loader, and this system has musl"));
    }
  }
  return findings;
}

bool uses_torch_or_gpu(const WheelFacts& facts, const Environment& target) {
  const auto requirements = applicable(facts.metadata.requires_dist, target.markers());
  return std::ranges::find(requirements, "torch", &Requirement::name) != requirements.end() ||
         std::ranges::any_of(facts.binaries, [](const Binary& binary) {
           return !binary.elf || !binary.gpu_code.groups.empty() ||
                  std::ranges::any_of(binary.elf->linkage.needed, is_torch_library);
         });
}

/// A torch among the wheels takes the place of the installed one.
Environment with_given_torch(Environment target, const std::vector<const WheelFacts*>& wheels,
                             LibraryStore& store) {
  const auto folder = target.site() + "/torch";
  for (const auto* wheel : wheels) {
    const auto version = Version::parse(wheel->metadata.version);
    if (wheel->metadata.name != "torch" || !version || !store.open(folder + "/lib/libc10.so")) {
      continue;
    }
    target.torch = Torch{.version = *version, .folder = folder};
    read_torch_libraries(*target.torch, store);
    std::erase_if(target.packages,
                  [](const Distribution& package) { return package.name == "torch"; });
  }
  return target;
}

}  // namespace

Finding no_python_finding() {
  return undecided(
      Code::package_missing, "there is no Python here to compare with", {},
      {{"Name one with --python, or describe one with --python-version and --torch."}});
}

Judgement judge_wheel(const WheelFacts& facts, const Starts& starts, const Environment& target,
                      const Strings& installed_together, bool strict) {
  const bool installed = !facts.installed_in.empty();
  Judgement judgement{{facts.location, facts.metadata.name,
                       facts.file ? facts.file->version.str() : facts.metadata.version}};
  auto& findings = judgement.result.findings;
  if (!installed) {
    findings = judge_installability(facts, target);
  }
  const auto mismatch = facts.file ? target.tags().fit(*facts.file).mismatch : std::nullopt;
  const bool for_another_system =
      mismatch == TagMismatch::system || mismatch == TagMismatch::processor;

  auto linking = for_another_system ? Linking()
                                    : link_wheel(facts, starts, target,
                                                 coming_with(facts, target, installed_together));
  std::vector<const Binary*> all;
  for (const auto& binary : facts.binaries) {
    all.push_back(&binary);
  }
  const auto required = libraries_of(linking.required);
  const auto needs =
      facts.metadata.name == "torch" ? TorchNeeds() : torch_needs(required, libraries_of(all));
  if (const auto unknown = needs.symbols.empty() && needs.libraries.empty()
                               ? std::nullopt
                               : torch_unknown(needs, target)) {
    findings.push_back(*unknown);
    forget_torch(linking);
    judgement.result.not_checked.emplace_back("torch");
  }
  if (target.musl) {
    linking.failures = {};
    for (auto& library : linking.libraries) {
      library = {library.path, library.required};
    }
  }

  const bool links = !linking.failures.fails() && judgement.result.not_checked.empty();
  append(findings, link_findings(linking.failures, starts.with_torch, target, needs));
  append(findings, linking.notes);
  append(findings, judge_reach(facts, linking, target));
  if (!has_code(findings, Code::wheel_tag)) {
    append(findings, judge_modules(linking.required, target));
  }
  append(findings, judge_label_against_binary(facts, needs, target, links, strict));
  append(findings, judge_torch_pin(facts.metadata, target, installed));
  if (links) {
    append(findings, judge_second_runtime(cuda_major_of(required), needs, target));
  }
  if (!has_code(findings, Code::libstdcxx_too_old) && !has_code(findings, Code::glibc_too_old)) {
    append(findings, judge_described_libstdcxx(required, target));
  }
  judgement.wants = std::move(linking.wants);
  judge_gpus(facts, linking.required, target, judgement);

  judgement.result.libraries = std::move(linking.libraries);
  judgement.result.partly_read = !installed && !std::ranges::all_of(facts.binaries, &Binary::whole);
  put_in_order(findings);
  return judgement;
}

Findings judge_environment(const Starts& starts, const Environment& target) {
  Findings findings;
  if (target.torch && !target.torch->described && !target.musl) {
    auto failures = starts.torch_result;
    std::erase_if(failures.libraries, [&](const auto& missing) {
      return cuda_rules().is_driver_library(missing.name) && target.gpus.empty();
    });
    findings = link_findings(failures, starts.with_torch, target, {});
    for (auto& finding : findings) {
      finding.message = "torch itself will not import: " + finding.message;
    }
  }
  if (const auto traits = target.torch ? torch_rules().traits(target.torch->version,
                                                              target.torch->cuda, target.arch)
                                       : TorchRules::Traits();
      target.torch && target.torch->described && target.libc && !target.musl &&
      traits.glibc > target.libc) {
    findings.push_back(
        {Code::glibc_too_old, Severity::warning,
         fmt::format("PyTorch's own builds of torch {} need glibc {}; this system has {}",
                     target.torch->version.str(), traits.glibc.value_or(Version()).str(),
                     target.libc->str())});
  }
  if (target.driver.error != 0) {
    if (auto failure = cuda_rules().explain_error(target.driver.error, "cuInit");
        failure.code != Code::no_gpu) {
      // The toolkit's stub is how images are built without a GPU.
      if (failure.code != Code::driver_mismatch) {
        failure.severity = Severity::note;
      }
      findings.push_back(std::move(failure));
    }
  }
  append(findings, judge_torch_on_gpus(target));
  return findings;
}

std::vector<WheelResult> check_wheels(const std::vector<WheelReader*>& wheels,
                                      const Environment& given, bool strict,
                                      Findings& environment) {
  std::vector<const WheelFacts*> facts;
  Strings names;
  for (auto* wheel : wheels) {
    if (const auto* old = given.package(wheel->facts.metadata.name);
        old != nullptr && !old->site.empty()) {
      wheel->facts.replaces = native_files(*old);
    }
    facts.push_back(&wheel->facts);
    names.push_back(wheel->facts.metadata.name);
  }
  // Several builds of one package are alternatives, and are not installed together.
  const auto company_of = [&](const WheelFacts* wheel) {
    auto company = facts;
    std::erase_if(company, [&](const WheelFacts* other) {
      return other != wheel && std::ranges::count(names, other->metadata.name) > 1;
    });
    return company;
  };

  std::vector<WheelResult> results;
  for (auto* wheel : wheels) {
    for (bool settled = false; !settled;) {
      const auto company = company_of(&wheel->facts);
      const auto store = with_wheels(given.libraries, given.site(), company);
      const auto target = with_given_torch(given, company, *store);
      const bool brings_torch = has(names, "torch");
      Starts starts(target, store, false);
      // Its own libraries are then loaded for the first time, and so are verified.
      if (wheel->facts.metadata.name == "torch") {
        starts.with_torch = starts.bare;
      }
      auto judgement = judge_wheel(wheel->facts, starts, target, names, strict);
      settled = !wheel->read_more(judgement.wants);
      if (!settled) {
        continue;
      }
      results.push_back(std::move(judgement.result));
      if (!brings_torch && wheel == wheels.front()) {
        environment = judge_environment(starts, target);
      }
    }
  }
  // A broken torch or driver is no mark against wheels that use neither.
  if (std::ranges::none_of(
          facts, [&](const WheelFacts* wheel) { return uses_torch_or_gpu(*wheel, given); })) {
    for (auto& finding : environment) {
      finding.severity = Severity::note;
    }
  }
  return results;
}

}  // namespace whlfit
