#include "detect/mixture.hpp"

namespace levan {

Mixture::Mixture(std::vector<Star> stars, int pad_y, int pad_x, bool extra_octave, float small_penalty)
    : stars_(std::move(stars)),
      pad_y_(pad_y),
      pad_x_(pad_x),
      first_octave_(extra_octave ? 0 : 1),
      small_penalty_(small_penalty),
      least_rows_(stars_[0].root.rows),
      least_cols_(stars_[0].root.cols) {
  for (const Star& star : stars_) {
    const FeatureMap part = star.parts.empty() ? star.root : star.parts[0].filter;
    least_rows_ = std::min({least_rows_, star.root.rows, part.rows});
    least_cols_ = std::min({least_cols_, star.root.cols, part.cols});
    if (!star.parts.empty()) part_rows_ = part.rows, part_cols_ = part.cols;
  }
}

// Where a filter fits on a level that is padded as the reference pads it.
Rect Mixture::positions(FeatureMap features, int rows, int cols) const {
  return {-pad_y_ - 1, -pad_x_ - 1, features.rows + pad_y_ + 2 - rows, features.cols + pad_x_ + 2 - cols};
}

// The root must fit, and every anchor must lie where the smallest filter would.
Rect Mixture::root_positions(int star, FeatureMap roots, FeatureMap parts) const {
  const auto half_up = [](int n) { return (n + 1) >> 1; };
  Rect area = positions(roots, stars_[star].root.rows, stars_[star].root.cols);
  for (const Part& part : stars_[star].parts) {
    const Rect doubled =
        shifted(positions(parts, least_rows_, least_cols_), -resting_cell(part.anchor_y), -resting_cell(part.anchor_x));
    area = common(area, {half_up(doubled.top), half_up(doubled.left), half_up(doubled.bottom), half_up(doubled.right)});
  }
  return area;
}

}  // namespace levan
