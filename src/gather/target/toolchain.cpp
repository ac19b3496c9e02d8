#include "whlfit/gather/target/toolchain.hpp"

#include "whlfit/base/bytes.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/io/file.hpp"
#include "whlfit/io/process.hpp"
#include "whlfit/model/toolchain.hpp"
#include "whlfit/pep/version.hpp"

#include <sched.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

namespace whlfit {

namespace {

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

}  // namespace

std::string place_of_nvcc() {
  const auto home = first_variable({"CUDA_HOME", "CUDA_PATH"});
  const auto path = home.empty() ? find_program("nvcc") : home + "/bin/nvcc";
  return path.empty() ? "/usr/local/cuda/bin/nvcc" : path;
}

Toolchain find_toolchain() {
  cpu_set_t cores;
  Toolchain toolchain{.memory = available_memory(),
                      .cores = sched_getaffinity(0, sizeof cores, &cores) == 0
                                   ? static_cast<size_t>(CPU_COUNT(&cores))
                                   : 1};
  toolchain.nvcc = place_of_nvcc();
  const auto banner = run({toolchain.nvcc, "--version"}, time_limit(10)).out;
  toolchain.cuda = Version::parse(cut(cut(banner, "release ").second, ",").first);
  const auto compiler = words(first_variable({"CXX", "CC"}) + " g++")[0];
  toolchain.gcc =
      Version::parse(run({compiler, "-dumpfullversion", "-dumpversion"}, time_limit(10)).out);
  return toolchain;
}

}  // namespace whlfit
