#include "whlfit/explain/reasoner.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/check/claims.hpp"
#include "whlfit/check/gpu.hpp"
#include "whlfit/explain/symbol_reasoning.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

namespace {

constexpr size_t k_most_symbols = 8;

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

class Reasoner {
 public:
  Reasoner(const std::string& text, ExplainReport& report)
      : m_text(text), m_report(report), m_target(report.target) {}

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
        m_report.symbols.size() == k_most_symbols) {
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
  Environment& m_target;
};

}  // namespace

Findings explain_hit(const Hit& hit, const std::string& text, ExplainReport& report) {
  return Reasoner(text, report).explain(hit);
}

}  // namespace whlfit
