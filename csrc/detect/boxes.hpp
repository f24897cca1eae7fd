// Boxes in pixels, with the right and bottom edges exclusive.
#pragma once
#include <algorithm>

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

}  // namespace levan
