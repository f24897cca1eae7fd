// Mixtures of star models on HOG (Felzenszwalb, Girshick, McAllester & Ramanan, 2010), and where they fit on a pyramid.
#pragma once
#include <vector>

#include "detect/boxes.hpp"
#include "detect/deformation.hpp"
#include "detect/rect.hpp"
#include "features/pyramid.hpp"

namespace levan {

struct Part {
  FeatureMap filter;  // at most kPartSide cells a side, and of one size throughout a model
  int anchor_x, anchor_y;
  Deformation cost;
};

// The filters' data is needed only while a Scanner is built.
struct Component {
  FeatureMap root;
  std::vector<Part> parts;
  std::vector<float> bias;  // for each octave of roots, finest first; the last serves all coarser ones
  bool is_mirror;
};

// The cell of the part level at which a part rests when the root is at cell 0. Both levels lack their outer ring.
inline int resting_cell(int anchor) { return anchor + 1; }

// The pixels under a root whose top left cell is (y, x), with `cell` pixels to a cell.
// The far edges are rounded as the reference's 1-based ones are; NMS can tell the difference.
inline Box window_at(const Component& component, double cell, int y, int x) {
  const double left = (x + 1) * cell, top = (y + 1) * cell;
  return {left, top, left + 1 + component.root.cols * cell - 1, top + 1 + component.root.rows * cell - 1};
}

// Components that compete for each position.
class Model {
 public:
  // Windows may hang over a level's edges by `pad_y` and `pad_x` cells.
  Model(std::vector<Component> components, int pad_y, int pad_x, bool extra_octave);

  const std::vector<Component>& components() const { return components_; }
  int first_octave() const { return first_octave_; }
  float bias(int component, int octave) const {
    const std::vector<float>& biases = components_[component].bias;
    return biases[std::clamp(octave - first_octave_, 0, int(biases.size()) - 1)];
  }

  // The cells at which a component's root may lie, with its parts on the level before.
  Rect root_positions(int component, FeatureMap roots, FeatureMap parts) const;
  Rect part_positions(FeatureMap parts) const { return positions(parts, part_rows_, part_cols_); }

 private:
  Rect positions(FeatureMap features, int rows, int cols) const;

  std::vector<Component> components_;
  int pad_y_, pad_x_, first_octave_;
  int part_rows_ = kPartSide, part_cols_ = kPartSide;
  std::vector<Rect> rests_;      // for each component, the cells at which its parts rest
  int least_rows_, least_cols_;  // of any filter
};

}  // namespace levan
