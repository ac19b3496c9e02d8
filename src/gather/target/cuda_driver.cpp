#include "whlfit/gather/target/cuda_driver.hpp"

#include "whlfit/base/regex.hpp"
#include "whlfit/base/shared_library.hpp"
#include "whlfit/io/file.hpp"

#include <dlfcn.h>

#include <array>
#include <string>

namespace whlfit {

CudaDriver::CudaDriver() {
  // The bare libcuda.so is often missing, or the toolkit's stub.
  const SharedLibrary library(k_library);
  // A plain name is the oldest form of a call, which for memory takes 32-bit sizes.
  library.bind(init, "cuInit");
  library.bind(get_version, "cuDriverGetVersion");
  library.bind(count_devices, "cuDeviceGetCount");
  library.bind(get_device, "cuDeviceGet");
  library.bind(m_get_name, "cuDeviceGetName");
  library.bind(m_get_attribute, "cuDeviceGetAttribute");
  library.bind(total_memory, "cuDeviceTotalMem_v2");
  library.bind(retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(set_context, "cuCtxSetCurrent");
  library.bind(allocate, "cuMemAlloc_v2");
  library.bind(copy_to_device, "cuMemcpyHtoD_v2");
  library.bind(copy_to_host, "cuMemcpyDtoH_v2");
  library.bind(load_module, "cuModuleLoadData");
  library.bind(get_function, "cuModuleGetFunction");
  library.bind(launch, "cuLaunchKernel");
  library.bind(synchronize, "cuCtxSynchronize");
  if (Dl_info info{}; dladdr(reinterpret_cast<void*>(init), &info) != 0) {
    m_path = real_path(info.dli_fname);
  }
}

int CudaDriver::capability(int device) const {
  constexpr int k_major = 75;
  constexpr int k_minor = 76;
  int major = 0;
  int minor = 0;
  m_get_attribute(&major, k_major, device);
  m_get_attribute(&minor, k_minor, device);
  return major * 10 + minor;
}

std::string CudaDriver::name(int device) const {
  std::array<char, 256> text{};
  m_get_name(text.data(), text.size() - 1, device);
  return text.data();
}

std::string driver_version(const std::string& library_path) {
  const auto text = try_read_file("/proc/driver/nvidia/version").value_or("") + " " + library_path;
  const auto match = Regex(R"((?<=\s|\.so\.)(?<number>\d{3}\.\d+(\.\d+)?))").search(text);
  return match ? (*match)["number"] : "";
}

}  // namespace whlfit
