// The tests that run inside the probing child, on the current context.

#pragma once

#include "whlfit/gather/target/cuda_driver.hpp"

#include <exception>

namespace whlfit {

/// A Driver API call that failed.
struct CallFailed : std::exception {
  CallFailed(const char* name, int number) : call(name), error(number) {}

  const char* call;
  int error;
};

inline void require_success(const char* call, int error) {
  if (error != 0) {
    throw CallFailed(call, error);
  }
}

struct Measured {
  double largest_error = 0;
  double tolerance = 0;
};

Measured test_memory(const CudaDriver& driver);
Measured test_small_kernel(const CudaDriver& driver);
/// Compares the kernel in `module` with a double-precision reference computed here.
Measured test_attention(const CudaDriver& driver, CudaDriver::Handle module, bool causal);

CudaDriver::Handle load_module(const CudaDriver& driver, const void* image);

}  // namespace whlfit
