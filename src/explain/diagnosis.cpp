#include "whlfit/explain/diagnosis.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/explain/reasoner.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/gather/index/label.hpp"
#include "whlfit/gather/paste/paste.hpp"
#include "whlfit/gather/paste/stated.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/pep/requirement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_most_findings = 8;

/// From ".../site-packages/vllm/_C.abi3.so" or "flash_attn_2_cuda.cpython-310-x86_64-linux-gnu.so".
std::string package_of_file(const std::string& path) {
  const auto inside = normal_path(cut(path, "-packages/").second);
  const std::string top(cut(cut(inside.empty() ? base_name(path) : inside, "/").first, ".").first);
  if (auto known = Catalogue::get().package_of_module(top); !known.empty()) {
    return known;
  }
  for (const auto part : split(path, '/')) {
    if (auto known = inside.empty() ? Catalogue::get().package_of_module(part) : "";
        !known.empty()) {
      return known;
    }
  }
  return contains(inside, "/") && is_project_name(top) ? normal_name(top) : "";
}

std::string package_of(const Hit& hit) {
  if (!hit.signature->package.empty()) {
    return hit.signature->package;
  }
  if (const auto name = hit.match["package"]; is_project_name(name)) {
    return normal_name(name);
  }
  if (const auto wheel = WheelName::parse(tidy_file_name(hit.match["wheel"]))) {
    return wheel->name;
  }
  if (const auto module = hit.match["module"];
      !module.empty() && hit.signature->finding.code != Code::build_isolation) {
    const auto known = Catalogue::get().package_of_module(module);
    return known.empty() && hit.signature->finding.code == Code::package_missing
               ? normal_name(module)
               : known;
  }
  return package_of_file(hit.match["file"]);
}

/// Failing the error line itself: what was being built, the wheel named, or the last frame before
/// the error.
std::string package_from_context(const std::string& text, size_t error_at, const Stated& stated) {
  const auto built =
      Regex(
          R"((?i)(building\s+wheel\s+for|Failed\s+to\s+build|build\s+wheels\s+for|indicates\s+that)\s+`?(?<name>(?!installable)[a-z][\w.-]*\w)|(?<name>\w+)\s+was\s+requested|pip-install-\w+/(?<name>[a-z][\w-]*)_\w+)")
          .search(text);
  if (built) {
    return normal_name((*built)["name"]);
  }
  if (stated.wheel) {
    return stated.wheel->name;
  }
  const auto frames = Regex(R"((site|dist)-packages/(?<top>\w+)[/.])")
                          .search_all(std::string_view(text).substr(0, error_at));
  for (const auto& frame : frames | std::views::reverse) {
    if (auto known = Catalogue::get().package_of_module(frame["top"]);
        !known.empty() && known != "torch") {
      return known;
    }
  }
  for (const char* name : {"flash-attn", "mamba-ssm", "causal-conv1d", "xformers"}) {
    if (!stated_version(text, name).empty()) {
      return name;
    }
  }
  return {};
}

/// The last one named before the error, or else the first after it.
const Stated::TorchMention* torch_at_error(const Stated& stated, size_t error_at) {
  const Stated::TorchMention* chosen = stated.torches.empty() ? nullptr : stated.torches.data();
  for (const auto& mention : stated.torches) {
    if (mention.position < error_at) {
      chosen = &mention;
    }
  }
  return chosen;
}

/// What the wheel's name says against what its symbol shows.
Findings judge_stated_wheel(const Stated& stated, const Diagnosis& diagnosis) {
  if (!stated.wheel || stated.wheel->name != diagnosis.package) {
    return {};
  }
  const auto said = read_label(*stated.wheel, {}, nullptr).cxx11_abi;
  for (const auto& symbol : diagnosis.report.symbols) {
    if (const auto abi = cxx11_abi_of(symbol.mangled);
        said && abi && said != abi && !symbol.torch_releases.empty()) {
      return {{Code::wheel_mislabelled,
               Severity::warning,
               fmt::format("the name says cxx11abi{}, but the symbol is of the {}",
                           *said ? "TRUE" : "FALSE", abi_name(*abi)),
               {stated.wheel->file_name}}};
    }
  }
  return {};
}

/// Problems that wait behind the one in the paste.
Findings judge_what_comes_next(const Diagnosis& diagnosis) {
  const auto& [target, found, symbols, others] = diagnosis.report;
  Findings findings;
  if (!has_code(found, Code::gpu_arch)) {
    findings = judge_gpu_limits(
        diagnosis.package, Version::parse(diagnosis.version).value_or(Version::of({9999})), target);
    std::erase_if(findings, [](const Finding& finding) { return !finding.final; });
  }
  if (target.origin("torch") != "paste" || !target.torch.value().version.local.empty()) {
    for (auto& finding : judge_torch_on_gpus(target)) {
      if (!has_code(found, finding.code)) {
        findings.push_back(std::move(finding));
      }
    }
  }
  for (auto& finding : findings) {
    finding.message = "once that is mended: " + finding.message;
    finding.severity = Severity::warning;
  }
  return findings;
}

void name_assumptions(const Stated& stated, Strings assumptions, ExplainReport& report) {
  if (stated.torches.size() > 1 && report.target.origin("torch") == "paste") {
    Strings versions;
    for (const auto& mention : stated.torches) {
      versions.push_back(mention.version.str());
    }
    assumptions.push_back(
        fmt::format("the paste names torch {}; {} is assumed, as the one in use at the error. "
                    "--torch picks another",
                    listed(versions), report.target.torch.value().version.str()));
  }
  if (report.target.origin("torch") == "paste") {
    for (auto& assumption : assumptions) {
      report.findings.push_back({Code::unverified, Severity::note, std::move(assumption)});
    }
  }
}

}  // namespace

Strings paste_anchors() {
  auto anchors = paste_rules()["fact_anchors"].texts();
  for (const auto& signature : Catalogue::get().signatures()) {
    for (const auto& anchor : signature.anchors) {
      add_unique(anchors, anchor);
    }
  }
  return anchors;
}

bool is_from(std::string_view text, const Environment& local) {
  if (!local.python) {
    return false;
  }
  const Paste paste(text);
  const auto files =
      Regex(R"((?<![\w/.])/[^\s:'"()]{1,400}-packages/[^\s:'"(),]{1,400}\.(so|py)\b)", true)
          .search_all(paste.lines, 200);
  const auto is_here = [&](const Match& match) {
    const auto path = normal_path(paste.lines.substr(match.begin, match.end - match.begin));
    return std::ranges::any_of(local.python->paths,
                               [&](const std::string& folder) { return is_under(path, folder); }) &&
           is_file(path);
  };
  const auto torches = Stated({paste.lines}).torches;
  const auto is_local_torch = [&](const Stated::TorchMention& mention) {
    return local.torch && mention.version.minor() == local.torch->version.minor();
  };
  return !files.empty() && std::ranges::all_of(files, is_here) &&
         (torches.empty() || std::ranges::any_of(torches, is_local_torch));
}

Diagnosis diagnose(std::string_view text, const std::optional<Environment>& local,
                   const TargetOptions& options) {
  const auto signatures = Catalogue::get().signatures();
  const Paste paste(text);
  auto hits = find_hits(paste.lines, signatures);
  auto joined_hits = find_hits(paste.unwrapped, signatures);
  const bool joined = causes_in(joined_hits) + (paste.looks_wrapped ? 1 : 0) > causes_in(hits);
  if (joined) {
    hits = std::move(joined_hits);
  }
  const auto& best = joined ? paste.unwrapped : paste.lines;
  std::ranges::stable_sort(hits, {}, [](const Hit& hit) {
    return std::pair{hit.signature->symptom, hit.signature->symptom ? 0 : hit.match.begin};
  });

  const Stated stated(joined ? Strings{paste.unwrapped, paste.lines} : Strings{paste.lines});
  const size_t error_at = hits.empty() ? best.size() : hits[0].match.begin;
  Strings assumptions;
  Diagnosis diagnosis{
      {local ? *local : stated.target(torch_at_error(stated, error_at), assumptions)}};
  auto& report = diagnosis.report;
  if (!local) {
    apply_options(report.target, options);
  }
  for (const char* fact : {"os", "nvcc", "gcc", "wheel"}) {
    if (!stated[fact].empty()) {
      report.other_facts[fact] = stated[fact];
    }
  }
  diagnosis.on_linux = stated["os"] != "Windows";

  Findings symptoms;
  for (const auto& hit : hits) {
    const auto findings = explain_hit(hit, best, report);
    // An extension that is imported before torch misses libc10.so, whatever else is wrong with it.
    const bool symptom =
        hit.signature->symptom || (!findings.empty() && findings[0].code == Code::library_missing &&
                                   is_torch_library(hit.match["library"]));
    if (symptom && (!symptoms.empty() || !report.findings.empty())) {
      continue;
    }
    append(symptom ? symptoms : report.findings, findings);
    if (diagnosis.package.empty()) {
      diagnosis.package = package_of(hit);
    }
    diagnosis.wants_wheel = diagnosis.wants_wheel || hit.signature->offers_wheel;
  }
  if (report.findings.empty()) {
    report.findings = std::move(symptoms);
  }
  if (report.findings.empty()) {
    return diagnosis;
  }

  put_in_order(report.findings);
  report.findings.resize(std::min(report.findings.size(), k_most_findings));
  if (diagnosis.package.empty()) {
    diagnosis.package = package_from_context(best, error_at, stated);
  }
  if (const auto installed = report.target.package(diagnosis.package); installed != nullptr) {
    diagnosis.version = installed->version;
  } else if (!diagnosis.package.empty()) {
    diagnosis.version = stated_version(best, diagnosis.package);
  }
  append(report.findings, judge_stated_wheel(stated, diagnosis));
  append(report.findings, judge_what_comes_next(diagnosis));
  name_assumptions(stated, std::move(assumptions), report);
  return diagnosis;
}

}  // namespace whlfit
