#include "whlfit/check/claims.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace whlfit {

namespace {

std::string proper_name(const WheelFacts& facts) {
  if (facts.file) {
    return facts.file->is_valid()
               ? facts.file->file_name
               : replace_all(facts.file->file_name, "-" + facts.file->build + "-", "-");
  }
  std::array<Strings, 3> parts;
  for (const auto& tag : facts.declared_tags) {
    if (const auto fields = split(tag, '-'); fields.size() == 3) {
      for (size_t i = 0; i < 3; ++i) {
        add_unique(parts.at(i), fields[i]);
      }
    }
  }
  const auto name = fmt::format("{}-{}-{}-{}-{}.whl", replace_all(facts.metadata.name, "-", "_"),
                                facts.metadata.version, join(parts[0], "."), join(parts[1], "."),
                                join(parts[2], "."));
  return WheelName::parse(name) ? name : "";
}

Finding name_finding(const WheelFacts& facts) {
  const auto actual = facts.saved_as.empty() ? tidy_file_name(facts.location)
                                             : std::string(base_name(facts.saved_as));
  // A browser's change leaves no doubt about the wheel itself, so it does not spoil the verdict.
  Finding finding{Code::wheel_name,
                  facts.file && facts.file->is_valid() ? Severity::note : Severity::error,
                  fmt::format("pip will not accept the file name {}", actual)};
  if (const auto name = proper_name(facts); !name.empty()) {
    finding.fixes.push_back({"Give it its proper name.",
                             facts.saved_as.empty()
                                 ? shell_command({"curl", "-L", "-o", name, facts.location})
                                 : shell_command({"mv", "--", facts.saved_as,
                                                  join_path(dir_name(facts.saved_as), name)})});
  }
  return finding;
}

Findings judge_metadata(const WheelName& file, const Metadata& metadata) {
  const auto version = Version::parse(metadata.version);
  if (metadata.name != file.name || !version ||
      version->without_local() != file.version.without_local()) {
    return {{Code::wheel_metadata,
             Severity::error,
             fmt::format("the name says {} {}, and METADATA says {} {}", file.name,
                         file.version.str(), metadata.name, metadata.version),
             {},
             {{"Get the wheel again under the name that its publisher gave it."}}}};
  }
  if (*version == file.version || version->local.empty()) {
    return {};
  }
  return {
      {Code::wheel_metadata,
       file.version.local.empty() ? Severity::note : Severity::warning,
       fmt::format("the name says {}, and METADATA says {}", file.version.str(), metadata.version),
       {},
       {{"Install it with pip, by its path or URL. uv, and pip through an index, may refuse "
         "it."}}}};
}

std::optional<Specifier> torch_specifier(const Metadata& metadata, const Environment& target) {
  std::optional<Specifier> all;
  Strings lines = metadata.requires_dist;
  std::erase_if(lines, [](const std::string& line) { return !lower(line).starts_with("torch"); });
  for (const auto& requirement : applicable(lines, target.markers())) {
    if (requirement.name == "torch") {
      (all ? *all : all.emplace()).add(requirement.specifier);
    }
  }
  return all;
}

Finding mislabelled(std::string said, std::string found, Severity severity = Severity::warning) {
  return {Code::wheel_mislabelled, severity,
          fmt::format("the name says {}, but the binary {}", said, found)};
}

std::optional<Version> glibc_needed(const WheelFacts& facts) {
  std::optional<Version> highest;
  for (const auto& binary : facts.binaries) {
    if (binary.elf && !binary.elf->linkage.program) {
      for (const auto& need : binary.elf->linkage.versions) {
        highest = std::max(highest, system_rules().glibc_release(need.name));
      }
    }
  }
  return highest;
}

Findings judge_candidate_torch(const Candidate& candidate, const Environment& target) {
  const auto& label = candidate.label;
  const auto& torch = target.torch.value();
  const auto have = torch.version.str();
  const bool for_cuda =
      label.accelerator == "cuda" ||
      (label.accelerator.empty() && Catalogue::get().package(candidate.file.name).needs_cuda);
  if (for_cuda && !torch.accelerator.empty() && torch.accelerator != "cuda") {
    return {needs_cuda_torch(target)};
  }
  if (!label.accelerator.empty() && !torch.accelerator.empty() &&
      label.accelerator != torch.accelerator) {
    return {{Code::torch_mismatch, Severity::error,
             fmt::format("built for a {} torch; you have {}", label.accelerator, torch.str())}};
  }
  if (!label.ngc.empty() && label.ngc != torch.ngc) {
    return {{Code::torch_mismatch, Severity::error,
             fmt::format("built for the torch of NGC container {}; you have {}", label.ngc, have)}};
  }
  if (label.torch && (label.torch_or_later ? torch.version.base() < *label.torch
                                           : torch.version.minor() != label.torch->minor())) {
    return {{Code::torch_mismatch, Severity::error,
             fmt::format("built for torch {}{}; you have {}", label.torch->str(),
                         label.torch_or_later ? " or later" : "", have)}};
  }
  if (!candidate.known.torch.allows(torch.version)) {
    return {{Code::torch_mismatch, Severity::error,
             fmt::format("requires torch{}; you have {}", candidate.known.torch.str(), have)}};
  }
  if (label.cuda && torch.cuda && (*label.cuda)[0] != (*torch.cuda)[0]) {
    return {other_cuda_major((*label.cuda)[0], target)};
  }
  if (const auto abi = candidate.known.cxx11_abi ? candidate.known.cxx11_abi : label.cxx11_abi;
      abi && torch.cxx11_abi && abi != torch.cxx11_abi) {
    auto finding = other_cxx11_abi(*abi, target);
    if (label.cxx11_abi && label.cxx11_abi != abi) {
      finding.evidence.emplace_back("its name says otherwise, and is known to be wrong");
    }
    return {finding};
  }
  if (candidate.known.nightly) {
    return {{Code::torch_untested, Severity::warning,
             "built against a nightly of that torch, so it may not link with the release"}};
  }
  if (label.ngc.empty() && label.torch && torch.version.is_prerelease()) {
    return {{Code::torch_untested, Severity::warning,
             fmt::format("built for the torch {} release, so it may not link with the snapshot {}",
                         label.torch->str(), have)}};
  }
  return {};
}

}  // namespace

Finding tag_finding(const WheelName& file, TagMismatch mismatch, const Environment& target) {
  const Strings evidence{"its tag is " + file.tag()};
  if (const auto floor = manylinux_floor(file.platform); mismatch == TagMismatch::libc && floor) {
    auto finding = glibc_too_old({"GLIBC_" + floor->str()}, target);
    finding.evidence = evidence;
    return finding;
  }
  std::string message = fmt::format("built for {}; this is {} Linux on {}", file.platform,
                                    target.musl ? "musl" : "glibc", target.arch);
  if (mismatch == TagMismatch::python) {
    const auto version =
        file.python.starts_with("cp3") ? "Python 3." + file.python.substr(3) : file.python;
    message = fmt::format("built for {}{}; this is Python {}", version,
                          file.abi.starts_with("abi3") ? " or later, with the GIL"
                          : file.abi.ends_with('t')    ? ", free-threaded"
                                                       : "",
                          target.python.value().str());
  }
  return {Code::wheel_tag, Severity::error, message, evidence};
}

Findings judge_requires_python(const std::string& specifier, const Environment& target) {
  const auto allowed = Specifier::parse(specifier);
  auto version = target.python.value().version;
  // "3.9" describes any 3.9, so it is taken for a late one.
  if (version.release.size() < 3) {
    version.release.push_back(99);
  }
  if (!allowed || allowed->allows(version)) {
    return {};
  }
  return {{Code::wheel_tag,
           Severity::error,
           fmt::format("needs Python {}; this is {}", specifier, target.python.value().str()),
           {"Requires-Python says so"}}};
}

Findings judge_installability(const WheelFacts& facts, const Environment& target) {
  Findings findings = judge_requires_python(facts.metadata.requires_python, target);
  if (!facts.file || !facts.file->is_valid() || !facts.saved_as.empty()) {
    findings.push_back(name_finding(facts));
  }
  const auto file = WheelName::parse(proper_name(facts));
  if (!file) {
    return findings;
  }
  append(findings, judge_metadata(*file, facts.metadata));
  if (const auto mismatch = target.tags().fit(*file).mismatch) {
    findings.push_back(tag_finding(*file, *mismatch, target));
  }
  return findings;
}

Findings judge_torch_pin(const Metadata& metadata, const Environment& target, bool installed) {
  const auto wanted = torch_specifier(metadata, target);
  auto have = target.version_of("torch");
  if (!wanted || !have || !target.torch || wanted->allows(*have)) {
    return {};
  }
  // PyPI's torch has no local part in its metadata, and a described one may have either form.
  if (target.torch->described && have->local.empty()) {
    have->local = channel_of(*target.torch);
  }
  if (wanted->allows(*have)) {
    return {};
  }
  Finding finding{
      Code::torch_replaced, Severity::warning,
      fmt::format(
          fmt::runtime(installed
                           ? "it requires torch{}, so the next install or upgrade of it would "
                             "replace your torch {}"
                           : "it requires torch{}, so installing it would replace your torch {}"),
          wanted->str(), target.torch->version.str())};
  if (!installed) {
    finding.fixes.push_back({"If it fits otherwise, install it with --no-deps."});
  }
  return {finding};
}

bool may_use_any_torch(const Metadata& metadata, const Environment& target) {
  const auto wanted = torch_specifier(metadata, target);
  return wanted && !wanted->pinned_minor();
}

uint64_t cuda_major_of(const std::vector<const Library*>& libraries) {
  for (const auto* library : libraries) {
    for (const auto& name : library->linkage.needed) {
      if (const auto* known = cuda_rules().library(name);
          known != nullptr && known->majors(name).size() == 1) {
        return known->majors(name)[0];
      }
    }
  }
  return 0;
}

Findings judge_label_against_binary(const WheelFacts& facts, const TorchNeeds& needs,
                                    const Environment& target, bool links, bool strict) {
  Findings findings;
  const auto& label = facts.label;
  const auto harmless = strict || !links ? Severity::warning : Severity::note;
  if (label.cxx11_abi && needs.cxx11_abi && label.cxx11_abi != needs.cxx11_abi) {
    // From 2.7 on torch has only the new ABI, so a FALSE there misleads nobody.
    const bool no_choice = label.torch && *needs.cxx11_abi &&
                           torch_rules().traits(*label.torch, {}, "x86_64").cxx11_abi;
    findings.push_back(mislabelled(*label.cxx11_abi ? "cxx11abiTRUE" : "cxx11abiFALSE",
                                   fmt::format("has the {}", abi_name(*needs.cxx11_abi)),
                                   no_choice ? harmless : Severity::warning));
  }
  std::vector<const Library*> libraries;
  for (const auto& binary : facts.binaries) {
    if (binary.elf) {
      libraries.push_back(binary.elf.get());
    }
  }
  if (const uint64_t major = cuda_major_of(libraries);
      major != 0 && label.cuda && (*label.cuda)[0] != major && libraries.size() < 4) {
    findings.push_back(
        mislabelled("CUDA " + label.cuda->str(), fmt::format("links to CUDA {}", major)));
  }
  // Nobody has run below glibc 2.17 for years, and torch's own wheels say manylinux1.
  if (const auto floor = facts.file ? manylinux_floor(facts.file->platform) : std::nullopt; floor) {
    if (const auto needed = glibc_needed(facts);
        needed && *needed > std::max(*floor, Version::of({2, 17}))) {
      findings.push_back(mislabelled("glibc " + floor->str(), "needs " + needed->str(), harmless));
    }
  }

  if (needs.symbols.empty()) {
    return findings;
  }
  auto built_for = label.torch_or_later ? std::nullopt : label.torch;
  if (built_for) {
    const auto& history = TorchHistory::get();
    const auto of_label = [&](const TorchBuild* build) {
      return build->version.minor() == built_for->minor() &&
             (!needs.cxx11_abi || build->cxx11_abi == needs.cxx11_abi);
    };
    const auto builds = history.builds_with(needs.symbols, needs.libraries);
    if (!builds.empty() && std::ranges::none_of(builds, of_label) &&
        std::ranges::any_of(history.builds_with({}, needs.libraries), of_label)) {
      findings.push_back(mislabelled("torch " + built_for->str(),
                                     "links with torch " + describe_releases(releases_of(builds))));
      built_for.reset();
    }
  } else if (const auto pin = torch_specifier(facts.metadata, target)) {
    built_for = pin->pinned_minor();
  }
  if (links && !needs.stable() && built_for && target.torch &&
      built_for->minor() != target.torch->version.minor()) {
    findings.push_back(
        {Code::torch_untested,
         Severity::warning,
         fmt::format(
             "it links with torch {}, but was built for {} and may crash or compute wrongly",
             target.torch->version.str(), built_for->minor().str()),
         {"it uses torch's C++ interface, whose layouts change between releases"}});
  }
  return findings;
}

Findings judge_candidate(const Candidate& candidate, const Environment& target) {
  Findings findings = target.torch ? judge_candidate_torch(candidate, target) : Findings();
  if (first_error(findings) != nullptr) {
    return findings;
  }
  append(findings, judge_requires_python(candidate.listed.requires_python, target));

  if (!candidate.file.is_valid()) {
    findings.push_back(
        {Code::wheel_name, Severity::error, "installers will not accept its file name"});
  }

  const auto& known = candidate.known;
  if (target.libc && !target.musl && known.glibc_needed > target.libc) {
    findings.push_back(
        glibc_too_old({"GLIBC_" + known.glibc_needed.value_or(Version()).str()}, target));
  } else if (target.libc && !target.musl && known.glibc_enough > target.libc) {
    findings.push_back(
        {Code::glibc_too_old, Severity::warning,
         fmt::format("built on glibc {}, so it may need more than this system's {}",
                     known.glibc_enough.value_or(Version()).str(), target.libc->str())});
  }
  if (target.musl && candidate.file.platform.starts_with("linux") &&
      (candidate.label.torch || candidate.label.cuda)) {
    findings.push_back({Code::wheel_tag, Severity::error, "built for glibc; this system has musl"});
  }

  if (const auto limits = judge_gpu_limits(candidate.file.name, candidate.file.version, target);
      !limits.empty()) {
    append(findings, limits);
  } else if (known.gpu_code) {
    append(findings, judge_gpu_code(*known.gpu_code, target, "it"));
  }
  if (candidate.label.cuda) {
    append(findings, judge_driver((*candidate.label.cuda)[0], target, "it"));
  }
  return findings;
}

}  // namespace whlfit
