#include "detect/windows/products.hpp"

#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

template <int kCount>
struct Count {
  static constexpr int value = kCount;
};

// Calls block(Count<n>, starts) to cover `cols` columns, at least one vector of them, with up to kMost vectors at a
// time. The last vector overlaps the one before it, so nothing is read or written past the end.
template <int kMost, class Block>
LEVAN_INLINE void for_vectors(int cols, Block block, int first = 0) {
  for (; first + (kMost - 1) * kFloats < cols; first += kMost * kFloats) {
    int starts[kMost];
    for (int v = 0; v < kMost; ++v) starts[v] = first + v * kFloats;
    if (starts[kMost - 1] > cols - kFloats) starts[kMost - 1] = cols - kFloats;
    block(Count<kMost>(), starts);
  }
  if constexpr (kMost > 1) for_vectors<kMost / 2>(cols, block, first);
}

struct Operands {
  const float *left, *right, *bias;
  float least;
  int depth, cols;
  float* product;
};

template <int kRows, int kVectors>
LEVAN_INLINE void multiply_tile(const Operands& m, std::ptrdiff_t row, const int* starts) {
  Floats sums[kRows][kVectors];
  for (int r = 0; r < kRows; ++r) {
    for (int v = 0; v < kVectors; ++v) sums[r][v] = m.bias ? load(m.bias + starts[v]) : Floats(0.f);
  }
  for (std::ptrdiff_t k = 0; k < m.depth; ++k) {
    Floats right[kVectors];
    LEVAN_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = load(m.right + k * m.cols + starts[v]);
    LEVAN_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats left(m.left[(row + r) * m.depth + k]);
      LEVAN_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = xsimd::fma(left, right[v], sums[r][v]);
    }
  }
  for (int r = 0; r < kRows; ++r) {
    for (int v = 0; v < kVectors; ++v) {
      store(m.product + (row + r) * m.cols + starts[v], xsimd::max(sums[r][v], Floats(m.least)));
    }
  }
}

// For fewer columns than a vector holds, one dot product at a time.
void multiply_narrow(const Operands& m, int rows) {
  for (std::ptrdiff_t row = 0; row < rows; ++row) {
    for (int col = 0; col < m.cols; ++col) {
      float sum = m.bias ? m.bias[col] : 0;
      for (std::ptrdiff_t k = 0; k < m.depth; ++k) sum += m.left[row * m.depth + k] * m.right[k * m.cols + col];
      m.product[row * m.cols + col] = sum < m.least ? m.least : sum;
    }
  }
}

LEVAN_FLATTEN void multiply(const float* left, const float* right, const float* bias, float least, int rows, int depth,
                            int cols, float* product) {
  constexpr int kTileRows = 6, kTileVectors = kRegisters / 8;  // three quarters of the registers hold sums
  const Operands operands{left, right, bias, least, depth, cols, product};
  if (cols < kFloats) return multiply_narrow(operands, rows);
  for_vectors<kTileVectors>(cols, [&](auto vectors, const int* starts) {
    constexpr int kVectors = decltype(vectors)::value;
    int row = 0;
    for (; row + kTileRows <= rows; row += kTileRows) multiply_tile<kTileRows, kVectors>(operands, row, starts);
    for (; row < rows; ++row) multiply_tile<1, kVectors>(operands, row, starts);
  });
}

LEVAN_FLATTEN void weighted_sum(const float* matrix, int cols, const Tap* taps, int count, float* sum) {
  const auto row_of = [&](const Tap& tap) { return matrix + std::ptrdiff_t(tap.row) * cols; };
  if (cols < kFloats) {
    for (int col = 0; col < cols; ++col) {
      sum[col] = 0;
      for (int t = 0; t < count; ++t) sum[col] += taps[t].weight * row_of(taps[t])[col];
    }
    return;
  }
  for_vectors<8>(cols, [&](auto vectors, const int* starts) {
    constexpr int kVectors = decltype(vectors)::value;
    Floats sums[kVectors];
    for (int v = 0; v < kVectors; ++v) sums[v] = Floats(0.f);
    for (int t = 0; t < count; ++t) {
      const Floats weight(taps[t].weight);
      LEVAN_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = xsimd::fma(weight, load(row_of(taps[t]) + starts[v]), sums[v]);
    }
    for (int v = 0; v < kVectors; ++v) store(sum + starts[v], sums[v]);
  });
}

void softmax(float* matrix, int rows, int cols) {
  const std::ptrdiff_t size = std::ptrdiff_t(rows) * cols;
  for (float* row = matrix; row < matrix + size; row += cols) {
    float largest = row[0];
    for (int col = 1; col < cols; ++col) largest = row[col] > largest ? row[col] : largest;
    for (int col = 0; col < cols; ++col) row[col] -= largest;
  }
  // The floor keeps every later product clear of denormal numbers, which are slow.
  const auto exponential = [](Floats x) { return xsimd::exp(xsimd::max(x, Floats(-30.f))); };
  std::ptrdiff_t i = 0;
  for (; i + kFloats <= size; i += kFloats) store(matrix + i, exponential(load(matrix + i)));
  for (; i < size; ++i) matrix[i] = exponential(Floats(matrix[i])).get(0);
  for (float* row = matrix; row < matrix + size; row += cols) {
    float total = 0;
    for (int col = 0; col < cols; ++col) total += row[col];
    const float scale = 1 / total;
    for (int col = 0; col < cols; ++col) row[col] *= scale;
  }
}

int next_above(const float* values, int start, int count, float floor) {
  if (start < count && values[start] > floor) return start;
  while (start + kFloats <= count && !xsimd::any(load(values + start) > Floats(floor))) start += kFloats;
  while (start < count && !(values[start] > floor)) ++start;
  return start;
}

}  // namespace

const ProductKernels product_kernels_table = {multiply, weighted_sum, softmax, next_above};

}  // namespace levan::LEVAN_TARGET
