#include "solve/vectors.hpp"

#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr std::size_t kLine = 64;  // bytes in a cache line
constexpr int kSums = 4;           // independent sums, which hide the latency of a multiply-add

LEVAN_INLINE Floats read(const float* from) { return load(from); }
LEVAN_INLINE Floats read(const std::uint8_t* from) { return bytes_to_floats(from); }

template <class First, class Second>
LEVAN_INLINE float dot(const First* first, const Second* second, const Second* next, std::size_t size) {
  Floats sums[kSums] = {0.f, 0.f, 0.f, 0.f};
  std::size_t i = 0;
  for (; i + kLine <= size; i += kLine) {
    LEVAN_UNROLL
    for (std::size_t line = 0; line < sizeof(Second); ++line) {
      if (next) prefetch(next + i + line * kLine / sizeof(Second));
    }
    LEVAN_UNROLL
    for (int k = 0; k < int(kLine) / kFloats; ++k) {
      sums[k % kSums] = xsimd::fma(read(first + i + k * kFloats), read(second + i + k * kFloats), sums[k % kSums]);
    }
  }
  for (; i + kFloats <= size; i += kFloats) sums[0] = xsimd::fma(read(first + i), read(second + i), sums[0]);
  float sum = xsimd::reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < size; ++i) sum += float(first[i]) * float(second[i]);
  return sum;
}

template <class Value>
float dot_weights(const float* weights, const Value* values, const Value* next, std::size_t size) {
  return dot(weights, values, next, size);
}

float dot_two_codes(const std::uint8_t* first, const std::uint8_t* second, std::size_t size) {
  return dot<std::uint8_t, std::uint8_t>(first, second, nullptr, size);
}

template <class Value>
LEVAN_FLATTEN void add(float step, const Value* values, float* weights, std::size_t size) {
  const auto add_at = [&](std::size_t at) {
    store(weights + at, xsimd::fma(Floats(step), read(values + at), load(weights + at)));
  };
  std::size_t i = 0;
  for (; i + kSums * kFloats <= size; i += kSums * kFloats) {
    LEVAN_UNROLL
    for (int k = 0; k < kSums; ++k) add_at(i + k * kFloats);
  }
  for (; i + kFloats <= size; i += kFloats) add_at(i);
  for (; i < size; ++i) weights[i] += step * float(values[i]);
}

void add_bounded(float step, const float* values, const float* lower, float* sums, float* weights, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) {
    const float sum = sums[i] + step * values[i];
    sums[i] = sum;
    weights[i] = sum < lower[i] ? lower[i] : sum;
  }
}

void fetch(const void* address) { prefetch(address); }

}  // namespace

const VectorKernels vector_kernels_table = {
    dot_weights<std::uint8_t>, dot_two_codes, dot_weights<float>, add<std::uint8_t>, add<float>, add_bounded, fetch};

}  // namespace levan::LEVAN_TARGET
