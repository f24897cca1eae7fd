// Boxes in pixels, with the right and bottom edges exclusive.
#pragma once
#include <algorithm>
#include <cstddef>
#include <vector>

namespace levan {

struct Box {
  double x1, y1, x2, y2;

  double area() const { return std::max(x2 - x1, 0.0) * std::max(y2 - y1, 0.0); }
  Box within(const Box& other) const {
    return {std::max(x1, other.x1), std::max(y1, other.y1), std::min(x2, other.x2), std::min(y2, other.y2)};
  }
};

inline double intersection_over_union(const Box& a, const Box& b) {
  const double shared = a.within(b).area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

// Greedy suppression of boxes sorted from best to worst. A box goes when more than `overlap` of its own area lies in
// a box that stays. Returns the indices of those that stay.
inline std::vector<int> suppress(const Box* boxes, std::size_t count, double overlap) {
  // Windows of one level can overlap by exactly a half. Rounding then decides, so it follows the reference's 1-based
  // sums.
  const auto area = [](const Box& box) {
    return std::max(box.x2 - (box.x1 + 1) + 1, 0.0) * std::max(box.y2 - (box.y1 + 1) + 1, 0.0);
  };
  std::vector<int> kept;
  for (std::size_t i = 0; i < count; ++i) {
    const double own = area(boxes[i]);
    const auto covers = [&](int other) { return area(boxes[i].within(boxes[other])) / own > overlap; };
    if (std::none_of(kept.begin(), kept.end(), covers)) kept.push_back(int(i));
  }
  return kept;
}

}  // namespace levan
