#include "whlfit/resolve/source_build.hpp"

#include "whlfit/base/encoding.hpp"
#include "whlfit/base/path.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/check/advice.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/rules/catalogue.hpp"
#include "whlfit/rules/platform.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

namespace whlfit {

namespace {

constexpr uint64_t k_gigabyte = 1'000'000'000;

uint64_t available_memory() {
  const auto info = try_read_file("/proc/meminfo").value_or("");
  const auto fields = words(cut(cut(info, "MemAvailable:").second, "\n").first);
  uint64_t bytes = fields.empty() ? 0 : to_number(fields[0]).value_or(0) * k_kib;
  // A container's limit is what the kernel kills by.
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    bytes = std::min(bytes, to_number(trim(try_read_file(limit).value_or(""))).value_or(bytes));
  }
  return bytes;
}

uint64_t jobs_that_fit(const Toolchain& toolchain, const std::string& package) {
  return std::min<uint64_t>(
      toolchain.cores,
      toolchain.memory / k_gigabyte / Catalogue::get().package(package).gigabytes_per_job);
}

}  // namespace

Toolchain find_toolchain() {
  cpu_set_t cores;
  Toolchain toolchain{.memory = available_memory(),
                      .cores = sched_getaffinity(0, sizeof cores, &cores) == 0
                                   ? static_cast<size_t>(CPU_COUNT(&cores))
                                   : 1};
  // In the order of torch.utils.cpp_extension.
  const auto home = first_variable({"CUDA_HOME", "CUDA_PATH"});
  toolchain.nvcc = home.empty() ? find_program("nvcc") : home + "/bin/nvcc";
  if (toolchain.nvcc.empty()) {
    toolchain.nvcc = "/usr/local/cuda/bin/nvcc";
  }
  const auto banner = run({toolchain.nvcc, "--version"}, time_limit(10)).out;
  toolchain.cuda = Version::parse(cut(cut(banner, "release ").second, ",").first);
  const auto compiler = words(first_variable({"CXX", "CC"}) + " g++")[0];
  toolchain.gcc =
      Version::parse(run({compiler, "-dumpfullversion", "-dumpversion"}, time_limit(10)).out);
  return toolchain;
}

Findings judge_toolchain(const Toolchain& toolchain, const std::string& package,
                         const Environment& target) {
  Findings findings;
  const auto add = [&](Code code, const std::string& problem, const std::string& fix) {
    findings.push_back(
        {code, Severity::note, "a source build would fail: " + problem, {}, {{fix}}});
  };
  if (!toolchain.gcc) {
    add(Code::build_compiler, "there is no C++ compiler", "Install g++.");
  }
  if (jobs_that_fit(toolchain, package) == 0) {
    add(Code::build_memory,
        fmt::format("one job takes about {} GB, and {} are free",
                    Catalogue::get().package(package).gigabytes_per_job,
                    human_size(toolchain.memory)),
        "Build on a larger machine, or add swap.");
  }
  if (!target.torch || !target.torch->cuda) {
    return findings;
  }

  const auto& cuda = *target.torch->cuda;
  const auto get_toolkit =
      fmt::format("Install the CUDA {} toolkit, and point CUDA_HOME at it.", cuda.str());
  if (!toolchain.cuda) {
    add(Code::build_toolkit, "there is no nvcc at " + toolchain.nvcc, get_toolkit);
    return findings;
  }
  if ((*toolchain.cuda)[0] != cuda[0]) {
    add(Code::build_toolkit,
        fmt::format("nvcc is CUDA {}, and torch is built with {}", toolchain.cuda->str(),
                    cuda.str()),
        get_toolkit);
  }
  if (const auto* known = cuda_rules().toolkit(*toolchain.cuda);
      known != nullptr && known->gcc != 0 && toolchain.gcc && (*toolchain.gcc)[0] > known->gcc) {
    add(Code::build_compiler,
        fmt::format("nvcc {} accepts gcc up to {}, and this is {}", toolchain.cuda->str(),
                    known->gcc, toolchain.gcc->str()),
        fmt::format("Point CC and CXX at gcc {}.", known->gcc));
  }
  for (const auto& later : cuda_rules().toolkits) {
    for (const auto& gpu : target.gpus) {
      if (later.cuda > *toolchain.cuda && has(later.adds, gpu.capability)) {
        add(Code::build_toolkit,
            fmt::format("nvcc {} cannot compile for {}", toolchain.cuda->str(), gpu.str()),
            fmt::format("Use CUDA {} or later, with a torch of the same major.", later.cuda.str()));
      }
    }
  }
  return findings;
}

Fix source_build_fix(const Requirement& requirement, const Environment& target,
                     const std::optional<Toolchain>& toolchain) {
  const auto& rules = Catalogue::get().package(requirement.name);
  Strings dotted;
  Strings families;
  for (const auto& gpu : target.gpus) {
    add_unique(dotted, fmt::format("{}.{}", gpu.capability / 10, gpu.capability % 10));
    add_unique(families, std::to_string(gpu.capability / 10 * 10));
  }
  Strings variables{fmt::format(
      "MAX_JOBS={}",
      toolchain ? std::max<uint64_t>(jobs_that_fit(*toolchain, requirement.name), 1) : 2)};
  for (const auto& variable : rules.build_variables) {
    variables.push_back(shell_quote(variable));
  }
  if (!dotted.empty()) {
    variables.push_back("TORCH_CUDA_ARCH_LIST=" + shell_quote(join(dotted, ";")));
  }
  if (!dotted.empty() && !rules.architectures_variable.empty()) {
    variables.push_back(shell_quote(rules.architectures_variable) + "=" +
                        shell_quote(join(families, ";")));
  }

  auto command = installer_command(target, "install");
  append(command, {"--no-build-isolation", "--no-cache-dir", "--no-deps", "--force-reinstall",
                   "--no-binary", requirement.name, requirement.str()});
  return {fmt::format("Build it from source, with ninja, packaging, psutil and wheel installed. It "
                      "can take an hour{}.",
                      dotted.empty() ? "; name your GPU with --gpu for a shorter build" : ""),
          join(variables, " ") + " " + shell_command(command)};
}

}  // namespace whlfit
