#pragma once

#include <cstdint>
#include <string>

namespace whlfit {

/// The few Driver API calls that whlfit makes, declared here because cuda.h may not be passed on.
/// Each returns 0 or an error number. Open it in a child process only: a broken driver can crash.
class CudaDriver {
 public:
  using Handle = void*;
  using Address = uint64_t;
  static constexpr const char* k_library = "libcuda.so.1";

  /// Opens libcuda.so.1. Throws an Error with the loader's reason where that fails.
  CudaDriver();

  /// The file that was opened.
  const std::string& path() const { return m_path; }
  /// The compute capability, as 90.
  int capability(int device) const;
  std::string name(int device) const;

  int (*init)(unsigned flags) = nullptr;
  int (*get_version)(int* version) = nullptr;
  int (*count_devices)(int* count) = nullptr;
  int (*get_device)(int* device, int index) = nullptr;
  int (*total_memory)(size_t* bytes, int device) = nullptr;
  int (*retain_context)(Handle* context, int device) = nullptr;
  int (*set_context)(Handle context) = nullptr;
  int (*allocate)(Address* address, size_t bytes) = nullptr;
  int (*copy_to_device)(Address to, const void* from, size_t bytes) = nullptr;
  int (*copy_to_host)(void* to, Address from, size_t bytes) = nullptr;
  int (*load_module)(Handle* module, const void* image) = nullptr;
  int (*get_function)(Handle* function, Handle module, const char* name) = nullptr;
  int (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                Handle stream, void** arguments, void** extra) = nullptr;
  int (*synchronize)() = nullptr;

 private:
  int (*m_get_name)(char* name, int size, int device) = nullptr;
  int (*m_get_attribute)(int* value, int attribute, int device) = nullptr;
  std::string m_path;
};

/// The kernel module's version, or else the one in the name of the driver's library.
std::string driver_version(const std::string& library_path);

}  // namespace whlfit
