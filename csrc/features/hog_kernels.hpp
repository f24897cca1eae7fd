// The steps of the HOG of Felzenszwalb et al. (2010), each on one row. All rows are padded.
#pragma once
#include <cstdint>

#include "runtime/targets.hpp"

namespace levan {

constexpr int kBins = 18;
constexpr int kOrientationChannels = kBins + kBins / 2;  // signed, then unsigned
constexpr int kChannels = 32;
static_assert(kOrientationChannels + 4 + 1 == kChannels, "four textures and the truncation channel follow");

// Each pixel's vote, and where its orientation's histogram starts (its bin times `bin_stride`).
struct Votes {
  float* magnitudes;
  std::int32_t* offsets;
  int bin_stride;
};

// One row of cells, a plane of `stride` floats for each bin.
struct CellRow {
  float* bins;
  float* energies;
  float* norms;  // 1 / sqrt(energy) of each 2x2 block whose bottom left cell is this one
  int stride;
};

struct HogKernels {
  // Fills the votes of pixels 1 to cols - 2. `rows` is (above, here, below) by (red, green, blue);
  // the sample before each row is read too.
  void (*gradients)(const double* const* rows, int cols, Votes votes);

  // Adds the votes of pixels 1 to `last` to `pairs`, which is (bin, 1 + cell, upper or lower row of cells).
  // The lower row gets the share `lower` of each.
  void (*vote)(Votes votes, int last, int cell_size, float lower, float* pairs);

  // Ends a row of cells: its bins are `carry` plus the upper shares. The lower shares become the carry, and `pairs`
  // is cleared.
  void (*close_row)(float* pairs, int bin_stride, float* carry, int cells, CellRow above, CellRow row);

  // Writes the (cells - 2, 32) features of `row`.
  void (*normalise)(CellRow row, CellRow below, int cells, float* features);
};
LEVAN_KERNELS(HogKernels, hog_kernels)

}  // namespace levan
