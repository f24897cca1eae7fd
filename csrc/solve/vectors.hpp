// The vector operations that the solver spends its time in.
#pragma once
#include <cstddef>
#include <cstdint>

#include "runtime/targets.hpp"

namespace levan {

struct VectorKernels {
  // weights . codes. Meanwhile the `size` values at `next`, unless it is null, are fetched into the cache.
  float (*dot_codes)(const float* weights, const std::uint8_t* codes, const std::uint8_t* next, std::size_t size);
  float (*dot_two_codes)(const std::uint8_t* first, const std::uint8_t* second, std::size_t size);
  float (*dot_floats)(const float* weights, const float* values, const float* next, std::size_t size);
  // weights += step * codes.
  void (*add_codes)(float step, const std::uint8_t* codes, float* weights, std::size_t size);
  void (*add_floats)(float step, const float* values, float* weights, std::size_t size);
  // sums += step * values, then weights = max(sums, lower).
  void (*add_bounded)(float step, const float* values, const float* lower, float* sums, float* weights,
                      std::size_t size);
  void (*prefetch)(const void* address);
};

LEVAN_KERNELS(VectorKernels, vector_kernels)

}  // namespace levan
