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
  Rect area = positions(roots, components_[component].root.rows, components_[component].root.cols);
  for (const Part& part : components_[component].parts) {
    const Rect anchors = positions(parts, least_rows_, least_cols_);
    const Rect corners = shifted(anchors, -resting_cell(part.anchor_y), -resting_cell(part.anchor_x));
    const Rect in_root_cells{half_up(corners.top), half_up(corners.left), half_up(corners.bottom),
                             half_up(corners.right)};
    area = intersection(area, in_root_cells);
  }
  return area;
}

}  // namespace levan
