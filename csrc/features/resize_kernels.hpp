// The separable area average of voc-release5, on a band of rows at a time.
#pragma once
#include <cstdint>

#include "runtime/targets.hpp"

namespace levan {

constexpr int kMostBandRows = 8;

// Output i is the sum, from zero and in order, of weights[i * count + k] * input[first[i] + k] for k below count.
// Both arrays go on to a padded number of outputs.
struct Taps {
  int count;
  const int* first;
  const double* weights;
};

// One colour plane of a band of output rows. All rows may be read and written up to their padded length.
template <class Sample>
struct Band {
  const Sample* const* inputs;  // (band_rows, vertical_count): the rows that each output row averages
  const double* vertical_weights;
  int vertical_count;
  int input_cols;
  Taps horizontal;
  double* const* outputs;  // (band_rows)
  int output_cols;
  double* scratch;  // (padded input_cols, band_rows)
};

struct ResizeKernels {
  int band_rows;
  // One row of RGB pixels to three planes, `stride` apart.
  void (*split_row)(const std::uint8_t* pixels, int cols, std::uint8_t* planes, int stride);
  void (*from_bytes)(const Band<std::uint8_t>&);
  void (*from_doubles)(const Band<double>&);
};
LEVAN_KERNELS(ResizeKernels, resize_kernels)

}  // namespace levan
