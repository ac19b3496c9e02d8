// The smallest proof that a kernel runs: each element changes in a way that depends on its index.
#include "device.cuh"

extern "C" __global__ void scramble(unsigned* values, unsigned count) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) {
    values[index] = values[index] * 2654435761U + index;
  }
}
