#include "whlfit/explain/diagnosis.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/file.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/binary/symbols.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/explain/paste.hpp"
#include "whlfit/explain/stated.hpp"
#include "whlfit/explain/symbol_reasoning.hpp"
#include "whlfit/index/label.hpp"
#include "whlfit/pep/requirement.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr size_t k_matches_per_signature = 40;
constexpr size_t k_most_findings = 8;

struct Hit {
  const Signature* signature;
  Match match;
};

Regex compile(const std::string& pattern, bool hot) {
  // Outside brackets, a space may have become a line break or been lost at one.
  std::string loose;
  bool in_class = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '\\') {
      loose += pattern[i++];
    } else if (pattern[i] == '[' || pattern[i] == ']') {
      in_class = pattern[i] == '[';
    }
    if (i < pattern.size()) {
      loose += pattern[i] == ' ' && !in_class &&
                       (i + 1 == pattern.size() || !contains("?+*{", pattern.substr(i + 1, 1)))
                   ? R"(\s*+)"
                   : pattern.substr(i, 1);
    }
  }
  return Regex(loose, hot);
}

std::vector<Hit> find_hits(const std::string& text, const std::vector<Signature>& signatures) {
  const auto squeezed = lower(join(words(text), ""));
  const bool hot = text.size() > 20'000;
  std::vector<Hit> hits;
  for (const auto& signature : signatures) {
    if (std::ranges::none_of(signature.anchors, [&](const std::string& anchor) {
          return contains(squeezed, lower(join(words(anchor), "")));
        })) {
      continue;
    }
    if (!signature.context.empty() && !compile(signature.context, hot).search(text)) {
      continue;
    }
    for (auto& match :
         compile(signature.pattern, hot)
             .search_all(text, signature.reason.empty() ? 1 : k_matches_per_signature)) {
      const auto overlaps = [&](const Hit& hit) {
        return match.begin < hit.match.end && hit.match.begin < match.end;
      };
      if (std::ranges::none_of(hits, overlaps)) {
        hits.push_back({&signature, std::move(match)});
      }
    }
  }
  return hits;
}

size_t causes_in(const std::vector<Hit>& hits) {
  std::set<const Signature*> distinct;
  for (const auto& hit : hits) {
    distinct.insert(hit.signature);
  }
  size_t weight = 0;
  for (const auto* signature : distinct) {
    weight += signature->symptom ? 1 : 100;
  }
  return weight;
}

std::string filled(std::string text, const Match& match, bool for_shell) {
  for (const auto& [name, value] : match.groups) {
    text = replace_all(text, "{" + name + "}",
                       for_shell ? shell_quote(value) : join(words(value), " "));
  }
  return text;
}

Finding from_template(const Hit& hit) {
  auto finding = hit.signature->finding;
  finding.final = !hit.signature->offers_wheel;
  finding.message = filled(finding.message, hit.match, false);
  for (auto& fix : finding.fixes) {
    fix = {filled(fix.description, hit.match, false), filled(fix.command, hit.match, true)};
  }
  return finding;
}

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

class Reasoner {
 public:
  Reasoner(const std::string& text, Diagnosis& diagnosis)
      : m_text(text), m_report(diagnosis.report), m_target(diagnosis.report.target) {}

  Findings explain(const Hit& hit) {
    using Step = Findings (Reasoner::*)(const Hit&);
    static const std::map<std::string, Step> k_steps{{"symbol", &Reasoner::symbol},
                                                     {"version", &Reasoner::version},
                                                     {"library", &Reasoner::library},
                                                     {"exec-stack", &Reasoner::exec_stack},
                                                     {"driver-error", &Reasoner::driver_error},
                                                     {"driver-level", &Reasoner::driver_level},
                                                     {"gpu-limit", &Reasoner::gpu_limit},
                                                     {"wheel-tag", &Reasoner::wheel_tag},
                                                     {"no-nvcc", &Reasoner::no_nvcc}};
    const auto step = k_steps.find(hit.signature->reason);
    auto findings =
        step == k_steps.end() ? Findings{from_template(hit)} : (this->*step->second)(hit);
    if (const auto file = hit.match["file"]; !file.empty() && !findings.empty()) {
      findings[0].evidence.insert(findings[0].evidence.begin(),
                                  "in " + std::string(base_name(file)));
    }
    return findings;
  }

 private:
  Findings symbol(const Hit& hit) {
    auto token = hit.match["symbol"];
    token.erase(token.find_last_not_of('.') + 1);
    const auto names = recover_symbol(token, std::string_view(m_text).substr(hit.match.end));
    if (std::ranges::find(m_report.symbols, names[0], &DatedSymbol::mangled) !=
            m_report.symbols.end() ||
        m_report.symbols.size() == k_most_findings) {
      return {};
    }
    m_report.symbols.push_back(date_symbol(names));
    auto findings = explain_symbol(names, hit.match["version"], m_target);
    if (names[0].starts_with(token) && names[0] != token &&
        !contains(join(words(std::string_view(m_text).substr(hit.match.begin, 4000)), ""),
                  names[0])) {
      findings[0].evidence.emplace_back(
          "the symbol is cut short, and was completed from torch's exports");
    }
    return findings;
  }

  Findings version(const Hit& hit) {
    const auto name = hit.match["version"];
    const auto provider = hit.match["library"];
    if (name.starts_with("GLIBC_")) {
      return {glibc_too_old({name}, m_target)};
    }
    if (!name.starts_with("GLIBCXX") && !name.starts_with("CXXABI") && !name.starts_with("GCC_")) {
      return {
          {Code::library_shadowed,
           Severity::error,
           fmt::format(
               "the {} that was loaded lacks version {}, so it is older than the one intended",
               base_name(provider), name),
           {"in use: " + provider},
           {{"On that machine, this shows whether a better copy is hidden:", "whlfit doctor"}}}};
    }
    auto finding = libstdcxx_too_old({name}, provider, m_target);
    if (!provider.empty()) {
      finding.evidence.push_back("in use: " + normal_path(provider));
    }
    const auto prefix = std::string(cut(hit.match["file"], "/lib/python").first);
    if (provider.starts_with("/lib") || provider.starts_with("/usr/")) {
      finding.fixes.insert(finding.fixes.begin(),
                           {"In a conda environment, have its own newer copy loaded first.",
                            contains(prefix, "conda") || contains(prefix, "/envs/")
                                ? "export LD_PRELOAD=" + shell_quote(prefix + "/lib/libstdc++.so.6")
                                : R"(export LD_PRELOAD="$CONDA_PREFIX/lib/libstdc++.so.6")"});
    }
    return {finding};
  }

  Findings library(const Hit& hit) {
    const auto name = hit.match["library"];
    auto finding = missing_library(name, m_target);
    const auto* cuda = cuda_rules().library(name);
    // torch of that CUDA would have brought it, so the stated CUDA is the less likely part.
    if (cuda != nullptr && cuda->name == "libcudart" && finding.code == Code::library_missing) {
      finding = {Code::cuda_runtime, Severity::error,
                 fmt::format("needs {}, which your torch should bring: it may be built for another "
                             "CUDA major than stated, or was not imported first",
                             name)};
    }
    finding.evidence.push_back(name + " was not found");
    return {finding};
  }

  Findings exec_stack(const Hit& hit) { return {exec_stack_refused(hit.match["file"])}; }

  Findings driver_error(const Hit& hit) {
    auto number = to_number(hit.match["number"]);
    for (const auto& [group, text] : hit.match.groups) {
      if (group.starts_with("is")) {
        number = to_number(group.substr(2));
      }
    }
    m_target.driver.error = static_cast<int>(number.value_or(0));
    return {cuda_rules().explain_error(m_target.driver.error, "starting CUDA")};
  }

  Findings driver_level(const Hit& hit) {
    auto finding = from_template(hit);
    if (const auto level = to_number(hit.match["level"])) {
      m_target.driver.cuda = Version::of({*level / 1000, *level % 1000 / 10});
      finding.evidence.push_back(
          fmt::format("{} is not a driver's number: it says that the driver knows CUDA up to {}",
                      *level, m_target.driver.cuda->str()));
    }
    return {finding};
  }

  Findings gpu_limit(const Hit& hit) {
    auto findings = judge_gpu_limits(hit.signature->package, Version::of({9999}), m_target);
    if (!findings.empty()) {
      return findings;
    }
    auto finding = from_template(hit);
    finding.fixes.push_back({Catalogue::get().package(hit.signature->package).alternative});
    return {finding};
  }

  Findings wheel_tag(const Hit& hit) {
    const auto wheel = WheelName::parse(tidy_file_name(hit.match["wheel"]));
    const auto mismatch =
        wheel && m_target.python ? m_target.tags().fit(*wheel).mismatch : std::nullopt;
    if (!wheel || !mismatch || contains(wheel->platform, "win")) {
      return {from_template(hit)};
    }
    return {tag_finding(*wheel, *mismatch, m_target)};
  }

  Findings no_nvcc(const Hit& hit) {
    if (!m_target.torch || m_target.torch->accelerator.empty() || m_target.torch->cuda) {
      return {from_template(hit)};
    }
    auto finding = needs_cuda_torch(m_target);
    finding.evidence.emplace_back(
        "the build asks for nvcc, but no CUDA toolkit would help with this torch");
    finding.final = true;
    return {finding};
  }

  const std::string& m_text;
  ExplainReport& m_report;
  Target& m_target;
};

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

bool is_from(std::string_view text, const Target& local) {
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

Diagnosis diagnose(std::string_view text, const std::optional<Target>& local,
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

  Reasoner reasoner(best, diagnosis);
  Findings symptoms;
  for (const auto& hit : hits) {
    const auto findings = reasoner.explain(hit);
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
