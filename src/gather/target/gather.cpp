#include "whlfit/gather/target/gather.hpp"

#include "whlfit/base/path.hpp"
#include "whlfit/gather/target/described.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/gather/target/find_python.hpp"
#include "whlfit/gather/target/gpus.hpp"
#include "whlfit/gather/target/profile.hpp"
#include "whlfit/gather/target/python.hpp"
#include "whlfit/gather/target/torch.hpp"
#include "whlfit/gather/wheel/installed.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/rules/platform.hpp"
#include "whlfit/rules/torch_history.hpp"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <algorithm>
#include <future>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace whlfit {

namespace {

constexpr const char* k_here = "this machine";
constexpr const char* k_option = "option";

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

Environment this_machine() {
  utsname system{};
  uname(&system);
  Environment target{.arch = system.machine, .libc = Version::parse(gnu_get_libc_version())};
  const auto folders = read_variable("LD_LIBRARY_PATH");
  for (const auto folder : split(folders, ':')) {
    if (!folders.empty()) {
      target.library_path.emplace_back(folder);
    }
  }
  target.exec_stack_allowed = contains(read_variable("GLIBC_TUNABLES"), "glibc.rtld.execstack=2");
  target.torch_global = !read_variable("TORCH_USE_RTLD_GLOBAL").empty();
  target.libraries = std::make_shared<DiskStore>();
  return target;
}

Environment gather_live(const TargetOptions& options, const std::function<void()>& meanwhile) {
  const bool wants_python =
      !options.python.empty() ||
      (options.profile.empty() && (options.python_version.empty() || options.torch.empty()));
  const bool wants_gpus = !options.skip_gpus && options.profile.empty() &&
                          (options.gpus.empty() || options.driver.empty());
  const auto found = wants_python ? find_python(options.python) : std::nullopt;
  std::optional<PythonQuery> python;
  std::optional<GpuQuery> gpus;
  if (found) {
    python.emplace(found->executable);
  }
  if (wants_gpus) {
    gpus.emplace();
  }

  // Only after the forks above may another thread run.
  auto side_work = std::async(std::launch::async | std::launch::deferred, meanwhile);

  auto target = this_machine();
  for (const char* fact : {"arch", "glibc", "gpus", "driver"}) {
    target.origins[fact] = k_here;
  }
  if (python && found) {
    python->finish(target);
    target.packages = find_distributions(target.python.value().paths);
    if (options.torch.empty()) {
      target.torch = find_torch(target);
    }
    target.origins["python"] = found->origin;
    target.origins["torch"] = k_here;
  }
  if (gpus) {
    gpus->finish(target);
  }
  side_work.get();
  return target;
}

Environment gather_saved(const TargetOptions& options, const std::function<void()>& meanwhile) {
  auto target = read_profile(options.profile);
  const auto live = gather_live(options, meanwhile);
  for (const char* fact : {"python", "torch", "arch", "glibc", "gpus", "driver"}) {
    target.origins[fact] = "profile";
  }
  if (options.python.empty()) {
    return target;
  }
  target.origins["python"] = "--python";
  target.origins["torch"] = k_here;
  return with_live_python(std::move(target), live);
}

bool has_real_glibc(const Environment& target) {
  return target.musl ||
         std::ranges::any_of(target.libraries->cached("libc.so.6"), [&](const std::string& path) {
           const auto library = target.libraries->open(path);
           return library && !library->linkage.defined_versions.empty();
         });
}

}  // namespace

Python describe_python(const std::string& text) {
  const bool free_threaded = text.ends_with('t');
  Python python{option_version(text.substr(0, text.size() - (free_threaded ? 1 : 0)),
                               "--python-version", "3.12 or 3.14t")};
  if (python.version[0] != 3 || python.version[1] > 99) {
    fail_usage(fmt::format("--python-version takes a Python 3, not '{}'", text));
  }
  python.abi = fmt::format("cp3{}{}", python.version[1],
                           free_threaded           ? "t"
                           : python.version[1] < 8 ? "m"
                                                   : "");
  return python;
}

void apply_options(Environment& target, const TargetOptions& options) {
  const auto given = [&](const char* fact, bool is_given) {
    if (is_given) {
      target.origins[fact] = k_option;
    }
    return is_given;
  };
  if (given("arch", !options.arch.empty()) &&
      std::exchange(target.arch, normal_arch(options.arch)) != target.arch) {
    target.system_known = false;
  }
  if (given("glibc", !options.glibc.empty())) {
    target.libc = option_version(options.glibc, "--glibc", "2.31");
    if ((*target.libc)[0] != 2) {
      fail_usage(fmt::format("--glibc takes a version such as 2.31, not '{}'", options.glibc));
    }
    if (std::exchange(target.musl, false)) {
      target.system_known = false;
    }
  }
  if (!options.python_version.empty()) {
    auto python = describe_python(options.python_version);
    if (given("python", !target.python || target.python->abi != python.abi)) {
      python.site = target.python ? target.python->site : "";
      target.python = std::move(python);
    }
  }
  if (given("torch", !options.torch.empty())) {
    target.torch =
        describe_torch(option_version(options.torch, "--torch", "2.4.0+cu121"), target.arch);
  }
  if (!options.cxx11_abi.empty()) {
    const auto text = lower(options.cxx11_abi);
    if (!has(Strings{"true", "false", "1", "0"}, text)) {
      fail_usage(fmt::format("--cxx11-abi takes true or false, not '{}'", options.cxx11_abi));
    }
    const bool abi = text == "true" || text == "1";
    // An installed torch's files no longer speak for it.
    if (target.torch && std::exchange(target.torch->cxx11_abi, abi) != abi) {
      target.torch->described = true;
    }
    target.origins["cxx11_abi"] = k_option;
  }
  if (given("gpus", !options.gpus.empty())) {
    target.gpus.clear();
    for (const auto& gpu : options.gpus) {
      target.gpus.push_back(parse_gpu(gpu));
    }
    if (target.driver.error != 0) {
      target.driver = {};
    }
  }
  if (given("driver", !options.driver.empty())) {
    if (option_version(options.driver, "--driver", "535.104.05", 1)[0] < 300) {
      fail_usage(fmt::format(
          "--driver takes the driver's version, such as 535.104.05; '{}' looks like a CUDA version",
          options.driver));
    }
    target.driver = cuda_rules().driver(options.driver);
  }
}

Environment gather_target(const TargetOptions& options, const std::function<void()>& meanwhile) {
  auto target =
      options.profile.empty() ? gather_live(options, meanwhile) : gather_saved(options, meanwhile);
  const auto real_libc = target.libc;
  apply_options(target, options);
  if (!target.system_known && target.python) {
    target.python->executable.clear();
    if (target.torch) {
      target.torch->described = true;
    }
  }
  const bool torch_is_here =
      target.torch && !target.torch->described && target.origins["torch"] == k_here;
  if (torch_is_here && !target.gpus.empty()) {
    read_torch_gpu_code(*target.torch);
  }
  describe_libraries(target, {target.libc != real_libc || !target.system_known ||
                                  (!options.profile.empty() && !has_real_glibc(target)),
                              target.python && target.python->executable.empty()});
  return target;
}

Strings describing_options(const Environment& target) {
  Strings options;
  if (target.python) {
    append(options, {"--python-version", target.python->version.minor().str() +
                                             (target.python->abi.ends_with('t') ? "t" : "")});
  }
  if (target.torch) {
    auto version = target.torch->version;
    if (version.local.empty() && !is_default_build(*target.torch, target.arch)) {
      version.local = channel_of(*target.torch);
    }
    append(options, {"--torch", version.str()});
    if (target.torch->cxx11_abi &&
        describe_torch(version, target.arch).cxx11_abi != target.torch->cxx11_abi) {
      append(options, {"--cxx11-abi", *target.torch->cxx11_abi ? "true" : "false"});
    }
  }
  if (target.libc && !target.musl) {
    append(options, {"--glibc", target.libc->str()});
  }
  if (target.arch == "aarch64") {
    append(options, {"--arch", target.arch});
  }
  std::set<int> capabilities;
  for (const auto& gpu : target.gpus) {
    if (capabilities.insert(gpu.capability).second) {
      append(options, {"--gpu", fmt::format("sm_{}", gpu.capability)});
    }
  }
  if (!target.driver.version.empty()) {
    append(options, {"--driver", target.driver.version});
  }
  return options;
}

}  // namespace whlfit
