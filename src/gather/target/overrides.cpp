#include "whlfit/gather/target/overrides.hpp"

#include "whlfit/base/error.hpp"
#include "whlfit/base/regex.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/gather.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/pep/version.hpp"
#include "whlfit/rules/gpu_names.hpp"
#include "whlfit/rules/knowledge.hpp"
#include "whlfit/rules/systems.hpp"
#include "whlfit/rules/torch_builds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace whlfit {
namespace {

Version option_version(const std::string& text, std::string_view option, std::string_view example,
                       size_t least_parts = 2) {
  const auto version = Version::parse(text);
  if (!version || version->release.size() < least_parts) {
    fail_usage(fmt::format("{} takes a version such as {}, not '{}'", option, example, text));
  }
  return *version;
}

std::string normal_arch(const std::string& text) {
  const auto name = lower(text);
  if (name == "x86_64" || name == "amd64" || name == "x86-64") {
    return "x86_64";
  }
  if (name == "aarch64" || name == "arm64") {
    return "aarch64";
  }
  fail_usage(fmt::format("--arch takes x86_64 or aarch64, not '{}'", text));
}

void override_arch(Environment& target, const std::string& arch) {
  if (*target.arch != arch) {
    target.loader.system_known = false;
    target.loader.page_size.reset();
    target.loader.isa_level.reset();
  }
  target.arch = {arch, Origin::option};
}

void override_gpus(Environment& target, const TargetOptions& options, const Knowledge& rules) {
  std::vector<Gpu> gpus;
  target.amd_gpus.clear();
  for (const auto& text : options.gpus) {
    if (const auto amd = rules.rocm.gpu_named(text)) {
      target.amd_gpus.push_back(*amd);
      continue;
    }
    const auto [gpu, kind] = parse_gpu(text, rules.gpus);
    gpus.push_back(gpu);
    if (kind == nullptr || kind->arch.empty()) {
      continue;
    }
    if (!options.arch.empty() && *target.arch != kind->arch) {
      fail_usage(fmt::format("{} comes only with an {} processor, and --arch says {}", text,
                             kind->arch, options.arch),
                 fmt::format("Leave --arch out, or give the GPU as sm_{}.", gpu.capability));
    }
    override_arch(target, kind->arch);
    target.loader.usual_page_size = kind->usual_page_size;
  }
  target.set_gpus(std::move(gpus), Origin::option);
  // A driver that does not start here says nothing of the machine that is described.
  if (target.driver && (target.driver->error != 0 || !target.gpus)) {
    target.set_driver({}, target.driver.origin());
  }
}

void override_glibc(Environment& target, const std::string& text) {
  const auto version = option_version(text, "--glibc", "2.31");
  if (version[0] != 2) {
    fail_usage(fmt::format("--glibc takes a version such as 2.31, not '{}'", text));
  }
  if (target.has_musl()) {
    target.loader.system_known = false;
  }
  target.libc = {{version}, Origin::option};
}

void override_system(Environment& target, const std::string& text, const Knowledge& rules) {
  const auto& with_musl = rules.system.musl_systems;
  if (const auto musl = with_musl.find(lower(cut(text, ":").first)); musl != with_musl.end()) {
    target.libc = {{musl->second, Libc::Kind::musl}, Origin::option};
    target.loader.system_known = false;
    return;
  }
  const auto* system = rules.system.named(text);
  if (system == nullptr) {
    Strings known(with_musl.size());
    std::ranges::copy(with_musl | std::views::keys, known.begin());
    for (const auto& other : rules.system.distributions) {
      append(known, other.options.empty() ? Strings() : Strings{other.options[0]});
    }
    std::ranges::sort(known);
    fail_usage(fmt::format("--os knows no system '{}'", text),
               lower(text).starts_with("win")
                   ? "For Windows, give --platform windows."
                   : fmt::format("It takes {}. For another, give --glibc or --image.",
                                 listed(known, "or", known.size())));
  }
  override_glibc(target, system->glibc.str());
  target.os = {system->name, system->options[0], system->glibcxx, system->cxxabi};
}

/// Of what was found here, only the versions of Python and torch carry over to Windows.
void override_platform(Environment& target, const TargetOptions& options, const Knowledge& rules) {
  const auto name = lower(options.platform);
  if (name != name_of(System::gnu_linux) && name != name_of(System::windows)) {
    fail_usage(fmt::format("--platform takes linux or windows, not '{}'", options.platform));
  }
  const auto system = name == name_of(System::windows) ? System::windows : System::gnu_linux;
  if (system == target.system) {
    return;
  }
  if (!target.pasted && (system == System::gnu_linux || target.image)) {
    fail_usage(fmt::format("--platform says {}, and the target is one for {}", name,
                           name_of(target.system)));
  }
  target.system = system;
  target.system_origin = Origin::option;
  target.libc = {};
  target.os.reset();
  if (target.pasted) {
    target.pasted->shows_system = true;
  } else {
    target.loader = {};
    target.libraries = nullptr;
    target.packages.clear();
  }
  if (target.python) {
    *target.python = {.version = target.python->version, .abi = target.python->abi};
  }
  if (target.torch) {
    auto version = target.torch->version;
    version.local = target.torch->channel();
    *target.torch = describe_torch(version, target.platform(), rules);
  }
}

void override_python(Environment& target, const std::string& text) {
  auto python = describe_python(text);
  if (!target.python || target.python->abi != python.abi) {
    python.site = target.python ? target.python->site : "";
    target.python = {std::move(python), Origin::option};
  }
}

void override_abi(Environment& target, const std::string& given) {
  const auto text = lower(given);
  if (!has(Strings{"true", "false", "1", "0"}, text)) {
    fail_usage(fmt::format("--cxx11-abi takes true or false, not '{}'", given));
  }
  if (!target.torch || target.is_windows()) {
    return;
  }
  const auto abi = abi_from_flag(text == "true" || text == "1");
  // An installed torch's files no longer speak for it.
  if (std::exchange(target.torch->abi, abi) != abi) {
    target.torch->described = true;
  }
  target.torch->abi_origin = Origin::option;
}

void override_driver(Environment& target, const std::string& text, const Knowledge& rules) {
  if (option_version(text, "--driver", "535.104.05", 1)[0] < 300) {
    fail_usage(fmt::format(
        "--driver takes the driver's version, such as 535.104.05; '{}' looks like a CUDA version",
        text));
  }
  target.set_driver(rules.cuda.driver(text), Origin::option);
}

}  // namespace

Python describe_python(const std::string& text) {
  const bool free_threaded = text.ends_with('t');
  const auto version = option_version(text.substr(0, text.size() - (free_threaded ? 1 : 0)),
                                      "--python-version", "3.12 or 3.14t");
  if (version[0] != 3 || version[1] > 99) {
    fail_usage(fmt::format("--python-version takes a Python 3, not '{}'", text));
  }
  auto python = Python::described(version);
  if (free_threaded) {
    python.abi += 't';
  }
  return python;
}

void apply_options(Environment& target, const TargetOptions& options, const Knowledge& rules) {
  // The processor comes first, and then the GPUs that may imply it, since torch's builds differ by
  // it.
  if (!options.arch.empty()) {
    override_arch(target, normal_arch(options.arch));
  }
  if (!options.platform.empty()) {
    override_platform(target, options, rules);
  }
  if (target.is_windows() && !target.pasted && !(options.os + options.glibc).empty()) {
    fail_usage(fmt::format("{} describes a Linux system, and the target is Windows",
                           options.os.empty() ? "--glibc" : "--os"));
  }
  if (!options.gpus.empty()) {
    override_gpus(target, options, rules);
  }
  if (!options.os.empty()) {
    override_system(target, options.os, rules);
  }
  if (!options.glibc.empty()) {
    override_glibc(target, options.glibc);
  }
  if (!options.python_version.empty()) {
    override_python(target, options.python_version);
  }
  if (!options.torch.empty()) {
    // People also write the CUDA as nvcc does.
    static const Regex dotted(R"((?<=\+cu\d\d)\.(?=\d\z))");
    target.torch = {
        describe_torch(option_version(dotted.replace(options.torch, ""), "--torch", "2.4.0+cu121"),
                       target.platform(), rules),
        Origin::option};
  }
  if (!options.cxx11_abi.empty()) {
    override_abi(target, options.cxx11_abi);
  }
  if (!options.driver.empty()) {
    override_driver(target, options.driver, rules);
  }
}

}  // namespace whlfit
