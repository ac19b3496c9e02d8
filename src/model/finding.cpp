#include "whlfit/model/finding.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace whlfit {

namespace {

constexpr auto k_code_names =
    std::to_array<std::string_view>({"usage",           "input-unreadable",  "system-error",
                                     "wheel-corrupt",   "no-wheel",          "wheel-name",
                                     "wheel-tag",       "wheel-metadata",    "driver-mismatch",
                                     "torch-not-cuda",  "glibc-too-old",     "libstdcxx-too-old",
                                     "exec-stack",      "library-shadowed",  "python-abi",
                                     "torch-abi",       "torch-mismatch",    "cuda-runtime",
                                     "package-missing", "library-missing",   "symbol-missing",
                                     "numpy-abi",       "windows-dll",       "driver-too-old",
                                     "gpu-arch",        "wheel-mislabelled", "torch-untested",
                                     "torch-replaced",  "version-conflict",  "build-memory",
                                     "build-compiler",  "build-toolkit",     "build-isolation",
                                     "build-download",  "build-failed",      "no-gpu",
                                     "probe-failed",    "install-failed",    "source-unavailable",
                                     "yanked",          "unverified",        "third-party"});
static_assert(k_code_names.size() == static_cast<size_t>(Code::third_party) + 1);

Verdict verdict_of(const Finding& finding) {
  if (finding.severity == Severity::note) {
    return Verdict::fits;
  }
  if (finding.severity == Severity::warning) {
    return finding.undecided ? Verdict::unknown : Verdict::risky;
  }
  return finding.code <= Code::wheel_corrupt ? Verdict::none : Verdict::incompatible;
}

}  // namespace

Finding undecided(Code code, std::string message, Strings evidence, std::vector<Fix> fixes) {
  return {code, Severity::warning, std::move(message), std::move(evidence), std::move(fixes), true};
}

Finding finding_for(const Error& error) {
  constexpr std::array k_by_kind{Code::usage,
                                 Code::input_unreadable,
                                 Code::wheel_corrupt,
                                 Code::system_error,
                                 Code::source_unavailable,
                                 Code::source_unavailable,
                                 Code::source_unavailable,
                                 Code::source_unavailable};
  Finding finding{k_by_kind.at(static_cast<size_t>(error.kind())), Severity::error, error.what()};
  if (error.is_from_fetching()) {
    finding = undecided(finding.code, finding.message);
  }
  if (!error.hint().empty()) {
    finding.fixes.push_back({error.hint()});
  }
  return finding;
}

std::string_view name_of(Code code) {
  return k_code_names.at(static_cast<size_t>(code));
}

std::string_view name_of(Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<size_t>(severity));
}

std::string_view name_of(Verdict verdict) {
  return std::array{"fits", "risky", "unknown", "incompatible", ""}.at(
      static_cast<size_t>(verdict));
}

std::optional<Code> code_named(std::string_view name) {
  const auto* found = std::ranges::find(k_code_names, name);
  return found == k_code_names.end()
             ? std::nullopt
             : std::optional(static_cast<Code>(found - k_code_names.begin()));
}

void put_in_order(Findings& findings) {
  std::ranges::stable_sort(
      findings, {}, [](const Finding& f) { return std::tuple{f.severity, !f.undecided, f.code}; });
  Findings merged;
  std::map<std::string, size_t> by_message;
  for (auto& finding : findings) {
    const auto [earlier, is_new] = by_message.emplace(finding.message, merged.size());
    if (is_new) {
      merged.push_back(std::move(finding));
    } else if (auto& evidence = merged[earlier->second].evidence; evidence.size() < 12) {
      for (const auto& line : finding.evidence) {
        add_unique(evidence, line);
      }
    }
  }
  findings = std::move(merged);
}

Verdict verdict_of(const Findings& findings) {
  auto worst = Verdict::fits;
  for (const auto& finding : findings) {
    worst = std::max(worst, verdict_of(finding));
  }
  return worst;
}

bool has_code(const Findings& findings, Code code) {
  return std::ranges::find(findings, code, &Finding::code) != findings.end();
}

const Finding* first_error(const Findings& findings) {
  const auto found = std::ranges::find(findings, Severity::error, &Finding::severity);
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace whlfit
