#include "whlfit/gather/probe/kernels.hpp"

#include "whlfit/base/embedded.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

namespace whlfit {

namespace {

constexpr int k_tile = 32;
constexpr int k_dimension = 32;
constexpr int k_heads = 2;
constexpr int k_length = 77;  // Two full tiles and a part of one.
/// The inputs are exact in half precision and the kernel sums in single, so it errs by about 1e-6.
constexpr double k_attention_tolerance = 1e-4;

/// The context's end frees it, and the child that owns the context is short-lived.
template <typename T>
CudaDriver::Address upload(const CudaDriver& driver, const std::vector<T>& values) {
  CudaDriver::Address address = 0;
  require_success("cuMemAlloc", driver.allocate(&address, values.size() * sizeof(T)));
  require_success("cuMemcpyHtoD",
                  driver.copy_to_device(address, values.data(), values.size() * sizeof(T)));
  return address;
}

template <typename T>
std::vector<T> download(const CudaDriver& driver, CudaDriver::Address address, size_t count) {
  std::vector<T> values(count);
  require_success("cuMemcpyDtoH", driver.copy_to_host(values.data(), address, count * sizeof(T)));
  return values;
}

void launch(const CudaDriver& driver, CudaDriver::Handle module, const char* name,
            std::array<unsigned, 2> grid, unsigned threads, std::vector<void*> arguments) {
  CudaDriver::Handle function = nullptr;
  require_success("cuModuleGetFunction", driver.get_function(&function, module, name));
  require_success("cuLaunchKernel", driver.launch(function, grid[0], grid[1], 1, threads, 1, 1, 0,
                                                  nullptr, arguments.data(), nullptr));
  require_success("cuCtxSynchronize", driver.synchronize());
}

/// The same every time, so that a failure can be repeated.
std::vector<uint32_t> pattern(size_t count, uint32_t seed) {
  std::vector<uint32_t> values(count);
  std::ranges::generate(values, std::mt19937(seed));
  return values;
}

template <typename T>
double largest_difference(const std::vector<T>& actual, const std::vector<double>& expected) {
  double largest = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double difference = std::abs(actual[i] - expected[i]);
    largest = std::max(largest, std::isfinite(difference) ? difference : 1e30);
  }
  return largest;
}

/// Random half-precision numbers of either sign, from 1/8 to 2.
std::vector<uint16_t> random_halves(uint32_t seed) {
  std::vector<uint16_t> halves;
  for (const uint32_t bits : pattern(size_t{k_heads} * k_length * k_dimension, seed)) {
    halves.push_back(static_cast<uint16_t>((bits & 0x8FFFU) | 0x3000U));
  }
  return halves;
}

std::vector<double> to_doubles(const std::vector<uint16_t>& halves) {
  std::vector<double> values;
  values.reserve(halves.size());
  for (const unsigned bits : halves) {
    values.push_back(
        std::ldexp((bits & 0x8000U) != 0 ? -1.0 : 1.0, static_cast<int>(bits >> 10U & 31U) - 25) *
        (1024 + (bits & 1023U)));
  }
  return values;
}

std::vector<double> reference_attention(const std::vector<double>& q, const std::vector<double>& k,
                                        const std::vector<double>& v, bool causal) {
  std::vector<double> output(q.size());
  for (size_t row = 0; row < size_t{k_heads} * k_length; ++row) {
    const size_t first = row / k_length * k_length;
    const size_t end = causal ? row + 1 : first + k_length;
    double total = 0;
    for (size_t other = first; other < end; ++other) {
      double score = 0;
      for (size_t d = 0; d < k_dimension; ++d) {
        score += q[row * k_dimension + d] * k[other * k_dimension + d];
      }
      const double weight = std::exp(score / std::sqrt(k_dimension));
      total += weight;
      for (size_t d = 0; d < k_dimension; ++d) {
        output[row * k_dimension + d] += weight * v[other * k_dimension + d];
      }
    }
    for (size_t d = 0; d < k_dimension; ++d) {
      output[row * k_dimension + d] /= total;
    }
  }
  return output;
}

}  // namespace

CudaDriver::Handle load_module(const CudaDriver& driver, const void* image) {
  CudaDriver::Handle module = nullptr;
  require_success("cuModuleLoadData", driver.load_module(&module, image));
  return module;
}

Measured test_memory(const CudaDriver& driver) {
  const auto sent = pattern(size_t{1} << 16U, 1);
  return {largest_difference(download<uint32_t>(driver, upload(driver, sent), sent.size()),
                             {sent.begin(), sent.end()})};
}

Measured test_small_kernel(const CudaDriver& driver) {
  unsigned count = 1000;
  const auto input = pattern(count, 2);
  auto address = upload(driver, input);
  launch(driver, load_module(driver, embedded("probes/scramble.ptx").data()), "scramble",
         {(count + 127) / 128, 1}, 128, {&address, &count});
  std::vector<double> expected(count);
  for (uint32_t index = 0; index < count; ++index) {
    expected[index] = input[index] * 2654435761U + index;
  }
  return {largest_difference(download<uint32_t>(driver, address, count), expected)};
}

Measured test_attention(const CudaDriver& driver, CudaDriver::Handle module, bool causal) {
  const auto q = random_halves(3);
  const auto k = random_halves(4);
  const auto v = random_halves(5);
  auto [queries, keys, values, output] =
      std::array{upload(driver, q), upload(driver, k), upload(driver, v),
                 upload(driver, std::vector<float>(q.size(), 1e9F))};
  int length = k_length;
  int is_causal = causal ? 1 : 0;
  auto scale = static_cast<float>(1 / std::sqrt(k_dimension));
  launch(driver, module, "attention", {(k_length + k_tile - 1) / k_tile, k_heads}, k_tile,
         {&queries, &keys, &values, &output, &length, &is_causal, &scale});
  return {
      largest_difference(download<float>(driver, output, q.size()),
                         reference_attention(to_doubles(q), to_doubles(k), to_doubles(v), causal)),
      k_attention_tolerance};
}

}  // namespace whlfit
