// Correlation and the distance transform on their own, through the kernels that detection uses.
#pragma once
#include "detect/fft/bank.hpp"
#include "detect/fft/distance_transform.hpp"

namespace levan {

// Valid-mode correlation with filters of one size that fit the map. `output` is (filters, rows, cols).
void correlate(FeatureMap features, const std::vector<FeatureMap>& filters, float* output);

// The bounded distance transform of (rows, cols) scores, with the row and column that each maximum came from.
void distance_transform(const float* scores, int rows, int cols, Deformation cost, float* best, int* best_rows,
                        int* best_cols);

}  // namespace levan
