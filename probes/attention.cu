// Fused attention, softmax(Q K^T / sqrt(d)) V, the way FlashAttention computes it: keys and values
// pass through shared memory a tile at a time, and the softmax is kept as a running maximum and
// sum, so that the matrix of scores never exists.
//
// Inputs are [head][position][dimension] in half precision. A block takes one tile of queries of
// one head, and a thread one query. src/probe/kernels.cpp launches it with the same constants.
#include "device.cuh"

constexpr int k_tile = 32;
constexpr int k_dimension = 32;

extern "C" __global__ void attention(const Half* queries, const Half* keys, const Half* values,
                                     float* output, int length, int causal, float scale) {
  __shared__ float key_tile[k_tile][k_dimension];
  __shared__ float value_tile[k_tile][k_dimension];

  const int head = blockIdx.y * length * k_dimension;
  const int row = blockIdx.x * k_tile + threadIdx.x;
  // Threads past the end still help to load tiles, and must reach every barrier.
  const bool active = row < length;
  const int visible = !active ? 0 : causal != 0 ? row + 1 : length;

  float query[k_dimension];
  float weighted[k_dimension];
#pragma unroll
  for (int d = 0; d < k_dimension; ++d) {
    query[d] = to_float(queries[head + (active ? row : 0) * k_dimension + d]) * scale;
    weighted[d] = 0;
  }
  float highest = -1e30F;
  float total = 0;

#pragma unroll 1
  for (int start = 0; start < length; start += k_tile) {
    __syncthreads();
#pragma unroll 1
    for (int j = 0; j < k_tile && start + j < length; ++j) {
      const int at = head + (start + j) * k_dimension + threadIdx.x;
      key_tile[j][threadIdx.x] = to_float(keys[at]);
      value_tile[j][threadIdx.x] = to_float(values[at]);
    }
    __syncthreads();

#pragma unroll 1
    for (int j = 0; j < k_tile && start + j < visible; ++j) {
      float score = 0;
#pragma unroll
      for (int d = 0; d < k_dimension; ++d) {
        score += query[d] * key_tile[j][d];
      }
      // A new maximum rescales all that has been summed so far.
      const float new_highest = score > highest ? score : highest;
      const float rescale = exponential(highest - new_highest);
      const float weight = exponential(score - new_highest);
      highest = new_highest;
      total = total * rescale + weight;
#pragma unroll
      for (int d = 0; d < k_dimension; ++d) {
        weighted[d] = weighted[d] * rescale + weight * value_tile[j][d];
      }
    }
  }

  if (active) {
    const float share = 1 / total;
#pragma unroll
    for (int d = 0; d < k_dimension; ++d) {
      output[head + row * k_dimension + d] = weighted[d] * share;
    }
  }
}
