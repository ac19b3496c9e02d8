#include "whlfit/check/causes.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/gather/binary/symbols.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

namespace whlfit {

namespace {

constexpr size_t k_symbols_shown = 3;

std::string newest(const Strings& versions) {
  return *std::ranges::max_element(versions, {}, [](const std::string& name) {
    return std::pair{name.starts_with("GLIBCXX"),
                     system_rules().glibc_release(name).value_or(
                         Version::parse(cut(name, "_").second).value_or(Version()))};
  });
}

std::string you_have(const Environment& target) {
  return target.torch ? "; you have " + target.torch->version.str() : "";
}

Finding missing_torch_library(const std::string& name, const Environment& target) {
  const bool for_cuda = contains(name, "_cuda");
  if (target.torch && for_cuda && !target.torch->accelerator.empty() &&
      target.torch->accelerator != "cuda") {
    return needs_cuda_torch(target);
  }
  if (contains(name, "_hip") || contains(name, "_xpu")) {
    return {Code::torch_mismatch, Severity::error,
            fmt::format("built for a {} torch{}", contains(name, "_hip") ? "ROCm" : "XPU",
                        you_have(target))};
  }
  const auto builds = TorchHistory::get().builds_with({}, {name});
  if (!builds.empty() &&
      releases_of(builds).size() < releases_of(TorchHistory::get().builds_with({})).size()) {
    return {Code::torch_mismatch, Severity::error,
            fmt::format("built for torch {}{}", describe_releases(releases_of(builds)),
                        you_have(target))};
  }
  if (for_cuda) {
    return needs_cuda_torch(target);
  }
  return {Code::library_missing,
          Severity::error,
          fmt::format("{} is part of torch, and is only found once torch is imported", name),
          {},
          {{"Put `import torch` before the import that fails."}}};
}

Finding missing_cuda_library(const std::string& name, const CudaLibrary& known,
                             const Environment& target) {
  const auto majors = known.majors(name);
  const auto cuda = target.torch ? target.torch->cuda : std::nullopt;
  if (!majors.empty() && cuda && !has(majors, (*cuda)[0])) {
    return other_cuda_major(majors.back(), target);
  }
  if (!majors.empty() && !cuda) {
    auto finding = other_cuda_major(majors.back(), target);
    finding.message =
        fmt::format("needs the libraries of CUDA {}, which are not installed", majors.back());
    return finding;
  }
  Finding finding{Code::library_missing, Severity::error, fmt::format("{} is not found", name)};
  const uint64_t major = cuda ? (*cuda)[0] : 0;
  const bool suffixed = major < 13 || known.sonames.empty();
  finding.fixes.push_back(
      {"Install NVIDIA's wheel of it beside torch, in the same site-packages. Do not put a system "
       "CUDA on LD_LIBRARY_PATH.",
       major == 0 ? ""
                  : install_command(
                        target, {known.package + (suffixed ? fmt::format("-cu{}", major) : "")})});
  return finding;
}

/// The builds with the same C++ ABI say which releases a binary is for; the others would only blur
/// it.
Finding other_release(const TorchNeeds& needs, const TorchBuilds& builds,
                      const Environment& target) {
  auto releases = releases_of(builds);
  Finding finding{Code::torch_mismatch, Severity::error};
  if (releases.empty()) {
    finding.message =
        "built for a torch that is no known release, such as a nightly or an NGC build" +
        you_have(target);
  } else if (target.torch && has(releases, target.torch->version.minor().str())) {
    finding.message = fmt::format("built for torch {}, but this build of {} lacks what it needs",
                                  describe_releases(releases), target.torch->version.str());
  } else {
    finding.message =
        fmt::format("built for {}torch {}{}", needs.stable() ? "the stable ABI of " : "",
                    describe_releases(releases), you_have(target));
  }
  return finding;
}

}  // namespace

bool TorchNeeds::stable() const {
  return !symbols.empty() && std::ranges::all_of(symbols, is_stable_torch_symbol);
}

Finding glibc_too_old(const Strings& versions, const Environment& target) {
  const auto name = newest(versions);
  const auto release = system_rules().glibc_release(name);
  Finding finding{Code::glibc_too_old, Severity::error,
                  fmt::format("needs glibc {}{}", release ? release->str() : name,
                              target.libc ? "; this system has " + target.libc->str()
                                          : ", which is newer than this system's")};
  const auto& systems = system_rules().distributions;
  const auto enough = std::ranges::find_if(systems, [&](const LinuxDistribution& system) {
    return system.glibc >= release && system.name.starts_with("Ubuntu");
  });
  finding.fixes.push_back({fmt::format(
      "Move to a container or system with a newer glibc{}. Never upgrade glibc in place.",
      enough == systems.end() ? "" : ", such as " + enough->name)});
  return finding;
}

Finding libstdcxx_too_old(const Strings& versions, const std::string& provider,
                          const Environment& target) {
  Finding finding{Code::libstdcxx_too_old, Severity::error,
                  fmt::format("needs {}, which the {} in use lacks", newest(versions),
                              newest(versions).starts_with("GCC") ? "libgcc" : "libstdc++")};
  const auto path = normal_path(provider);
  const bool of_system = path.starts_with("/usr/") || path.starts_with("/lib");
  if (!of_system &&
      (contains(path, "conda") || contains(path, "/envs/") || contains(path, "forge") ||
       (target.python && target.python->kind == "conda" &&
        is_under(path, target.python->prefix)))) {
    finding.fixes.push_back(
        {"That copy is conda's, so update it there.",
         shell_command({"conda", "install", "--prefix", dir_name(dir_name(path)), "-c",
                        "conda-forge", "libstdcxx-ng>=14"})});
  } else {
    finding.fixes.push_back(
        {"Get a newer libstdc++: from a newer system, or conda-forge's, named in LD_PRELOAD."});
  }
  return finding;
}

Finding exec_stack_refused(const std::string& path) {
  return {Code::exec_stack,
          Severity::error,
          fmt::format("{} asks for an executable stack, which glibc {} and later refuse",
                      base_name(path), system_rules().exec_stack_refused_from.str()),
          {},
          {{"Clear the flag on the installed library; it is almost never needed.",
            shell_command({"patchelf", "--clear-execstack", path})},
           {"Let glibc allow it.", "export GLIBC_TUNABLES=glibc.rtld.execstack=2"}}};
}

Finding needs_cuda_torch(const Environment& target) {
  Finding finding{
      Code::torch_not_cuda, Severity::error,
      "needs a CUDA build of torch" +
          (target.torch ? "; you have " + target.torch->str() : ", and the installed one is not")};
  if (target.torch && target.torch->accelerator == "rocm") {
    finding.fixes.push_back(
        {"On an AMD GPU, use the package's ROCm build or go without it. Installing CUDA will not "
         "help."});
  } else if (const auto cuda = target.torch ? std::optional(describe_torch(
                                                  target.torch->version.base(), target.arch))
                                            : std::nullopt;
             cuda && cuda->cuda) {
    auto command = installer_command(target, "install");
    append(command, {"--force-reinstall", "torch==" + cuda->version.str()});
    finding.fixes.push_back(
        {"With an NVIDIA GPU, you could replace torch by its CUDA build.", shell_command(command)});
  } else {
    finding.fixes.push_back({"Install a CUDA build of torch, or the package's CPU build."});
  }
  return finding;
}

Finding other_cuda_major(uint64_t built_for, const Environment& target) {
  const auto cuda = target.torch ? target.torch->cuda : std::nullopt;
  return {Code::cuda_runtime,
          Severity::error,
          fmt::format("built for CUDA {}{}", built_for,
                      cuda ? "; your torch brings CUDA " + cuda->str() : ""),
          {},
          {{fmt::format("Use a torch that is built for CUDA {}. Linking one version's name to "
                        "another does not work.",
                        built_for)}}};
}

Finding other_cxx11_abi(bool built_with, const Environment& target) {
  return {Code::torch_abi, Severity::error,
          fmt::format("built with the {} (cxx11abi{}); {} has the {}", abi_name(built_with),
                      built_with ? "TRUE" : "FALSE",
                      target.torch ? "torch " + target.torch->version.str() : "your torch",
                      built_with ? "old" : "new")};
}

Finding missing_library(const std::string& name, const Environment& target) {
  if (is_torch_library(name)) {
    return missing_torch_library(name, target);
  }
  if (const auto* cuda = cuda_rules().library(name)) {
    return missing_cuda_library(name, *cuda, target);
  }
  Finding finding{Code::library_missing, Severity::error, fmt::format("{} is not found", name)};
  if (name.starts_with("libpython3")) {
    finding.code = Code::python_abi;
    finding.message = fmt::format("links to {}, which this Python does not have", name);
  } else if (cuda_rules().is_driver_library(name)) {
    finding.fixes.push_back(
        {"It comes with the NVIDIA driver. Run on a machine with a GPU; start a container with "
         "--gpus all."});
  } else if (const auto package = system_rules().apt_packages.find(name);
             package != system_rules().apt_packages.end()) {
    finding.fixes.push_back({"Install it from the system's packages. On Debian and Ubuntu:",
                             "sudo apt-get install -y " + package->second});
  } else {
    finding.fixes.push_back(
        {"Install the package that has it, or put its folder on LD_LIBRARY_PATH. On Debian and "
         "Ubuntu this finds the package:",
         shell_command({"apt-file", "search", name})});
  }
  return finding;
}

Finding missing_python_symbols(const Strings& symbols, const Environment& target) {
  return {Code::python_abi,
          Severity::error,
          "built for another Python" + (target.python ? " than " + target.python->str() : ""),
          {"this Python lacks " + listed(symbols, "and", k_symbols_shown)}};
}

std::string most_alike(const std::string& symbol, const Strings& names) {
  const auto wanted = signature_of(symbol).substr(0, 600);
  std::pair<size_t, std::string> best{SIZE_MAX, ""};
  for (const auto& name : names | std::views::take(50)) {
    best = std::min(best, {edit_distance(wanted, signature_of(name).substr(0, 600)), name});
  }
  return best.second;
}

Findings missing_torch_symbols(const TorchNeeds& needs, const Strings& missing,
                               const Environment& target,
                               const std::function<std::string(const std::string&)>& nearest) {
  const auto describe = [&](Finding finding, const Strings& symbols) {
    for (const auto& symbol :
         symbols | std::views::take(finding.code == Code::torch_abi ? 1 : k_symbols_shown)) {
      finding.evidence.push_back("wants " + signature_of(symbol));
      if (const auto other = nearest(symbol); !other.empty()) {
        finding.evidence.push_back("torch has " + signature_of(other));
      }
    }
    if (symbols.size() > 1) {
      finding.evidence.push_back(
          fmt::format("{} of torch's symbols are missing for this reason", symbols.size()));
    }
    return finding;
  };
  const auto& history = TorchHistory::get();
  const auto builds = history.builds_with(needs.symbols, needs.libraries);
  const bool other_abi = needs.cxx11_abi && target.torch && target.torch->cxx11_abi &&
                         needs.cxx11_abi != target.torch->cxx11_abi;
  Strings with_strings;
  Strings others;
  for (const auto& symbol : missing) {
    (other_abi && cxx11_abi_of(symbol) ? with_strings : others).push_back(symbol);
  }
  if (with_strings.empty()) {
    return {describe(other_release(needs, builds, target), missing)};
  }

  // The ABI alone is to blame unless the same release, built with the binary's ABI, would fail too.
  const auto minor = target.torch->version.minor();
  const auto of_this_release = [&](const TorchBuild* build) {
    return build->version.minor() == minor;
  };
  const bool twin_known =
      std::ranges::any_of(history.builds_with({}, needs.libraries), [&](const TorchBuild* build) {
        return of_this_release(build) && build->cxx11_abi == needs.cxx11_abi;
      });
  const bool dated_elsewhere =
      twin_known && !builds.empty() && std::ranges::none_of(builds, of_this_release);
  Findings findings{
      describe(other_cxx11_abi(needs.cxx11_abi.value_or(false), target), with_strings)};
  if (!others.empty() || dated_elsewhere) {
    findings.push_back(describe(other_release(needs, builds, target), others));
  } else if (!builds.empty() && std::ranges::none_of(builds, of_this_release)) {
    findings[0].evidence.push_back(fmt::format("with that ABI, it links with torch {}",
                                               describe_releases(releases_of(builds))));
  }
  return findings;
}

}  // namespace whlfit
