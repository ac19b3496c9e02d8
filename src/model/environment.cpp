#include "whlfit/model/environment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace whlfit {

std::string Python::str() const {
  return version.str() + (abi.ends_with('t') ? "t" : "");
}

std::string Torch::str() const {
  std::string build = accelerator == "cpu"    ? "CPU only"
                      : accelerator == "rocm" ? "ROCm"
                                              : accelerator;
  if (cuda) {
    build = "CUDA " + cuda->str();
  }
  return fmt::format("{} ({}{})", version.str(), build,
                     cxx11_abi ? fmt::format(", {}", abi_name(*cxx11_abi)) : "");
}

std::string Gpu::str() const {
  return name.empty() ? fmt::format("sm_{}", capability)
                      : fmt::format("{} (sm_{})", name, capability);
}

std::string_view abi_name(bool cxx11_abi) {
  return cxx11_abi ? "new C++ ABI" : "old C++ ABI";
}

const Distribution* Environment::package(std::string_view name) const {
  const auto found = std::ranges::find(packages, name, &Distribution::name);
  return found == packages.end() ? nullptr : &*found;
}

std::optional<Version> Environment::version_of(std::string_view name) const {
  if (name == "torch" && torch && (torch->described || package(name) == nullptr)) {
    return torch->version;
  }
  const auto* installed = package(name);
  return installed != nullptr ? Version::parse(installed->version) : std::nullopt;
}

std::string Environment::site() const {
  return python && !python->site.empty() ? python->site : "/<environment>/lib/python/site-packages";
}

TagSet Environment::tags() const {
  const auto& interpreter = python.value();
  // With no libc known, no manylinux tag is held against a wheel.
  return TagSet({interpreter.implementation, interpreter.version, interpreter.abi, arch, musl,
                 libc.value_or(Version::of({2, 99}))});
}

MarkerEnvironment Environment::markers() const {
  MarkerEnvironment markers{{"os_name", "posix"},
                            {"sys_platform", "linux"},
                            {"platform_system", "Linux"},
                            {"platform_machine", arch}};
  if (python) {
    const auto full =
        Version::of({python->version[0], python->version[1], python->version[2]}).str();
    markers.insert({{"python_version", python->version.minor().str()},
                    {"python_full_version", full},
                    {"implementation_version", full},
                    {"implementation_name", python->implementation},
                    {"platform_python_implementation",
                     python->implementation == "pypy" ? "PyPy" : "CPython"}});
  }
  return markers;
}

}  // namespace whlfit
