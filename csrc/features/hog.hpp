// The HOG features of Felzenszwalb, Girshick, McAllester & Ramanan (2010, section 6), of an image whose rows arrive in
// order. Several cell sizes share one set of gradients.
#pragma once
#include <cmath>
#include <vector>

#include "features/hog_kernels.hpp"
#include "features/image.hpp"

namespace levan {

// A (rows, cols, 32) array that something else owns.
struct FeatureMap {
  float* data = nullptr;
  int rows = 0, cols = 0;

  std::size_t size() const { return std::size_t(rows) * cols * kChannels; }
  const float* cell(int y, int x) const { return data + (std::size_t(y) * cols + x) * kChannels; }
};

// What lies beyond a map's edges: nothing but the truncation channel.
alignas(64) inline constexpr float kOutsideCell[kChannels] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                              0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

// Channel i of a mirrored map is this channel of the original.
inline constexpr int kMirroredChannels[kChannels] = {9,  8,  7,  6,  5,  4,  3,  2,  1,  0,  17, 16, 15, 14, 13, 12,
                                                     11, 10, 18, 26, 25, 24, 23, 22, 21, 20, 19, 29, 30, 27, 28, 31};

// The outermost cells of the grid only serve to normalise their neighbours.
inline int feature_length(int pixels, int cell_size) {
  return std::max(int(std::round(double(pixels) / cell_size)) - 2, 0);
}

inline CellRow make_cell_row(int cells, Arena& arena) {
  const int stride = padded(cells);
  return {arena.zeros<float>(std::size_t(kBins) * stride), arena.zeros<float>(stride), arena.zeros<float>(stride),
          stride};
}

class HogStream {
 public:
  struct Output {
    int cell_size;
    FeatureMap features;  // not empty, and of the size that feature_length gives
  };

  HogStream(const Planes<double>& image, const std::vector<Output>& outputs, Arena& arena);

  // Uses the image's first `rows` rows. The features are complete once that is all of them.
  void advance(int rows);

 private:
  struct Grid {
    Output output;
    int rows, cols;
    float *pairs, *carry;
    CellRow latest[2];
    int open_row = -1;  // the upper of the two rows of cells that are taking votes
  };
  void vote(Grid& grid, int y);
  void close_row(Grid& grid);

  const HogKernels& kernels_ = hog_kernels();
  Planes<double> image_;
  std::vector<Grid> grids_;
  Votes votes_;
  int widest_ = 0;
  int next_row_ = 1;
};

}  // namespace levan
