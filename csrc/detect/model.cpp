#include "detect/model.hpp"

namespace levan {

Model::Model(std::vector<Component> components, int pad_y, int pad_x, bool extra_octave)
    : components_(std::move(components)),
      pad_y_(pad_y),
      pad_x_(pad_x),
      first_octave_(extra_octave ? 0 : 1),
      least_rows_(components_[0].root.rows),
      least_cols_(components_[0].root.cols) {
  for (const Component& component : components_) {
    const FeatureMap part = component.parts.empty() ? component.root : component.parts[0].filter;
    least_rows_ = std::min({least_rows_, component.root.rows, part.rows});
    least_cols_ = std::min({least_cols_, component.root.cols, part.cols});
    Rect& rests = rests_.emplace_back();
    for (const Part& each : component.parts) {
      rests = covering(rests, shifted({0, 0, 1, 1}, resting_cell(each.anchor_y), resting_cell(each.anchor_x)));
    }
    if (!component.parts.empty()) part_rows_ = part.rows, part_cols_ = part.cols;
  }
}

// Where a filter fits on a level that is padded as the reference pads it.
Rect Model::positions(FeatureMap features, int rows, int cols) const {
  return {-pad_y_ - 1, -pad_x_ - 1, features.rows + pad_y_ + 2 - rows, features.cols + pad_x_ + 2 - cols};
}

// The root must fit, and every anchor must lie where the smallest filter would.
Rect Model::root_positions(int component, FeatureMap roots, FeatureMap parts) const {
  const auto half_up = [](int n) { return (n + 1) >> 1; };
  const Rect area = positions(roots, components_[component].root.rows, components_[component].root.cols);
  const Rect rests = rests_[component], anchors = positions(parts, least_rows_, least_cols_);
  if (is_empty(rests)) return area;
  return intersection(area, {half_up(anchors.top - rests.top), half_up(anchors.left - rests.left),
                             half_up(anchors.bottom - rests.bottom + 1), half_up(anchors.right - rests.right + 1)});
}

}  // namespace levan
