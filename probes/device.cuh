// The little of CUDA's headers that the kernels need, so that clang compiles them with no toolkit.
#pragma once

#ifndef __NVCC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#include <__clang_cuda_builtin_vars.h>
#endif

using Half = unsigned short;

__device__ inline float to_float(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value));
  return result;
}

__device__ inline float exponential(float value) {
  constexpr float k_log2_e = 1.44269504F;
  float result;
  asm("ex2.approx.f32 %0, %1;" : "=f"(result) : "f"(value * k_log2_e));
  return result;
}
