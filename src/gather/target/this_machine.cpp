#include "whlfit/gather/target/this_machine.hpp"

#include "whlfit/base/text.hpp"
#include "whlfit/gather/target/disk.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/model/environment.hpp"
#include "whlfit/model/fact.hpp"
#include "whlfit/pep/version.hpp"

#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>

namespace whlfit {
namespace {

/// As glibc reckons it. Nothing for a processor that has no such levels.
std::optional<int> own_isa_level() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v4")) {
    return 4;
  }
  if (__builtin_cpu_supports("x86-64-v3")) {
    return 3;
  }
  return __builtin_cpu_supports("x86-64-v2") ? 2 : 1;
#else
  return std::nullopt;
#endif
}

/// 0 where it is not set. Of several settings the last counts.
uint64_t tunable(const std::string& name) {
  const auto all = read_variable("GLIBC_TUNABLES");
  const size_t at = all.rfind(name + "=");
  return at == std::string::npos ? 0
                                 : std::strtoull(all.c_str() + at + name.size() + 1, nullptr, 0);
}

}  // namespace

Environment this_machine() {
  utsname system{};
  uname(&system);
  Environment target;
  target.arch = {system.machine, Origin::this_machine};
  target.libc = {{Version::require(gnu_get_libc_version())}, Origin::this_machine};
  target.libraries = std::make_shared<DiskStore>();

  auto& loader = target.loader;
  if (const auto folders = read_variable("LD_LIBRARY_PATH"); !folders.empty()) {
    for (const auto folder : split(folders, ':')) {
      loader.library_path.emplace_back(folder);
    }
  }
  loader.exec_stack_allowed = tunable("glibc.rtld.execstack") == 2;
  loader.extra_static_tls =
      std::max(tunable("glibc.rtld.optional_static_tls"), k_usual_optional_tls) -
      k_usual_optional_tls;
  loader.torch_global = !read_variable("TORCH_USE_RTLD_GLOBAL").empty();
  loader.page_size = sysconf(_SC_PAGESIZE);
  loader.isa_level = own_isa_level();
  return target;
}

}  // namespace whlfit
