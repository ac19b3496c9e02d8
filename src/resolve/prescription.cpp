#include "whlfit/resolve/prescription.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/gather/target/described.hpp"
#include "whlfit/resolve/remedy.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

namespace {

constexpr const char* k_ask_torch =
    "python -c 'import sys, torch; print(\"Python\", sys.version.split()[0], \"torch\", "
    "torch.__version__)'";

/// The error proves that the machine's glibc is older than the one that was needed.
std::optional<Version> glibc_below_need(const Findings& findings) {
  for (const auto& finding : findings) {
    if (const auto needed =
            finding.code == Code::glibc_too_old
                ? Version::parse(
                      cut(cut(cut(finding.message, "needs glibc ").second, ",").first, ";").first)
                : std::nullopt) {
      return system_rules()
          .typical(Version::of({2, std::max<uint64_t>((*needed)[1], 1) - 1}))
          .glibc;
    }
  }
  return std::nullopt;
}

Fix ask_for(const std::string& fact, const Diagnosis& diagnosis) {
  const auto package = diagnosis.package.empty() ? "PACKAGE" : shell_quote(diagnosis.package);
  return {
      fmt::format("A prebuilt wheel that fits mends this, but the paste does not say {}. On that "
                  "machine, `whlfit install {}` finds it. Or paste again with the output of:",
                  fact, package),
      k_ask_torch};
}

}  // namespace

void prescribe(Diagnosis& diagnosis, Resolver& resolver) {
  auto& findings = diagnosis.report.findings;
  auto target = diagnosis.report.target;
  const auto& package = diagnosis.package;
  const bool hopeless = std::ranges::any_of(findings, [](const Finding& finding) {
    return finding.final && finding.code == Code::gpu_arch;
  });
  if (findings.empty()) {
    return;
  }
  if (!diagnosis.on_linux || package == "torch" || package == "nvidia") {
    if (findings[0].fixes.empty()) {
      findings[0].fixes.push_back(
          diagnosis.on_linux
              ? Fix{"torch itself does not load. On that machine, this shows why:", "whlfit doctor"}
              : Fix{"Install a Windows wheel built for your torch's minor release and CUDA major. "
                    "whlfit resolves for Linux and WSL only."});
    }
    return;
  }

  // The fixes gather on a stand-in, since a wheel also cures causes that `check` never meets, such
  // as a failed build.
  const auto cured = std::ranges::find_if(findings, [&](const Finding& finding) {
    return is_cured_by_another_wheel(finding) ||
           (diagnosis.wants_wheel && !finding.final && finding.severity == Severity::error);
  });
  if (cured == findings.end() ||
      (package.empty() && has(std::array{Code::numpy_abi, Code::driver_too_old,
                                         Code::symbol_missing, Code::libstdcxx_too_old,
                                         Code::exec_stack, Code::torch_not_cuda, Code::gpu_arch},
                              cured->code))) {
    return;
  }
  Findings stand_in{{Code::torch_mismatch}};
  if (hopeless) {
    stand_in[0].fixes = {
        {"Another wheel would mend the import, but see the GPU problem below first."}};
  } else if (!target.torch || !target.python) {
    stand_in[0].fixes = {
        ask_for(target.torch ? "which Python this is" : "which torch is installed", diagnosis)};
  } else if (package.empty()) {
    stand_in[0].fixes = {
        {"The paste does not say which package this is. On that machine, this finds it and the "
         "wheel that fits:",
         "whlfit doctor"}};
  } else {
    if (!target.libraries) {
      if (!target.libc) {
        target.libc = glibc_below_need(findings);
      }
      const auto stated_libc = target.libc;
      target.libc = stated_libc.value_or(system_rules().distributions.back().glibc);
      describe_libraries(target, {.glibc = true, .python = true});
      target.libc = stated_libc;
    }
    Remedies(resolver, target, Remedies::Keep::publisher)
        .mend(package, diagnosis.version, stand_in);
  }
  cured->fixes.insert(cured->fixes.begin(), stand_in[0].fixes.begin(), stand_in[0].fixes.end());
}

}  // namespace whlfit
