// The products of small matrices that deep detectors spend their time in. Unlike a BLAS they start no threads, and
// each sum is taken in one fixed order.
#pragma once
#include <cstddef>

#include "runtime/targets.hpp"

namespace levan {

// One term of a weighted sum of rows.
struct Tap {
  int row;
  float weight;
};

// Matrices are row-major with no padding.
struct ProductKernels {
  // (rows, cols) product = max(least, bias + (rows, depth) left x (depth, cols) right). `bias` is a row, or null.
  void (*multiply)(const float* left, const float* right, const float* bias, float least, int rows, int depth, int cols,
                   float* product);
  // The weighted sum of some rows of a matrix.
  void (*weighted_sum)(const float* matrix, int cols, const Tap* taps, int count, float* sum);
  // Replaces each row by its softmax.
  void (*softmax)(float* matrix, int rows, int cols);
  // The index of the first value above `floor` from `start` on, or `count` if there is none.
  int (*next_above)(const float* values, int start, int count, float floor);
};

LEVAN_KERNELS(ProductKernels, product_kernels)

}  // namespace levan
