// Star models (Felzenszwalb, Girshick, McAllester & Ramanan, 2010), and where they fit on a pyramid.
#pragma once
#include <array>
#include <vector>

#include "detect/fourier_kernels.hpp"
#include "detect/springs.hpp"
#include "features/pyramid.hpp"

namespace levan {

constexpr int kMaxParts = 32;
using Shifts = std::array<Shift, kMaxParts>;

struct Part {
  FeatureMap filter;  // at most kBlock cells a side, and of one size throughout a mixture
  int anchor_x, anchor_y;
  Deformation cost;
};

// The filters' data is needed only while a Scanner is built.
struct Star {
  FeatureMap root;
  std::vector<Part> parts;
  std::array<float, 2> bias;  // in the finest octave of roots, and in the others
  bool is_mirror;
};

// The cell of the part level at which a part rests when the root is at cell 0. Both levels lack their outer ring.
inline int resting_cell(int anchor) { return anchor + 1; }

// Stars that compete for each position.
class Mixture {
 public:
  // `small_penalty` is taken off the scores in octave 1 and finer.
  Mixture(std::vector<Star> stars, int pad_y, int pad_x, bool extra_octave, float small_penalty);

  const std::vector<Star>& stars() const { return stars_; }
  int first_octave() const { return first_octave_; }
  float bias(int star, int octave) const {
    return stars_[star].bias[octave > first_octave_] - (octave <= 1 ? small_penalty_ : 0);
  }

  // The cells at which a star's root may lie, with its parts on the level before.
  Rect root_positions(int star, FeatureMap roots, FeatureMap parts) const;
  Rect part_positions(FeatureMap parts) const { return positions(parts, part_rows_, part_cols_); }

 private:
  Rect positions(FeatureMap features, int rows, int cols) const;

  std::vector<Star> stars_;
  int pad_y_, pad_x_, first_octave_;
  float small_penalty_;
  int part_rows_ = kBlock, part_cols_ = kBlock;
  int least_rows_, least_cols_;  // of any filter
};

}  // namespace levan
