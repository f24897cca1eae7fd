// The features of a window of any shape: the mean of a feature map in each of 6 x 6 bins, 4 x 4 inside the window and
// a ring around it. The map is interpolated linearly between the centres of its cells, as in precise RoI pooling (Jiang
// et al., ECCV 2018), and is zero outside. Positions are in cells.
#pragma once
#include <vector>

#include "detect/boxes.hpp"
#include "detect/windows/products.hpp"

namespace levan {

constexpr int kInnerBins = 4, kSideBins = kInnerBins + 2;

// (rows, cols, channels), row-major.
struct ChannelMap {
  const float* data;
  int rows, cols, channels;
};

// Pooling along one axis of `cells` cells: appends the weight of each cell in this bin of the span from `start` to
// `end`. A tap's row is `first_row` plus its cell.
void add_bin_taps(double start, double end, int bin, int cells, int first_row, std::vector<Tap>& taps);

// Writes the (kSideBins, kSideBins, channels) features of each window.
void pool_windows(const ChannelMap& map, const std::vector<Box>& windows, float* features);

}  // namespace levan
