#include "detect/suppression.hpp"

#include <cmath>

namespace levan {
namespace {

// Files boxes under the squares of a grid that they touch, which keeps the time for a large photo near linear.
class BoxGrid {
 public:
  explicit BoxGrid(const std::vector<Box>& boxes)
      : boxes_(boxes), side_(1 + int(std::sqrt(double(boxes.size())) / 24)), squares_(side_ * side_) {
    for (const Box& box : boxes) extent_ = std::max({extent_, box.x2, box.y2});
  }

  void add(int index) {
    any_square(boxes_[index], [&](int square) {
      squares_[square].push_back(index);
      return false;
    });
  }

  // Calls test(index) once for each added box that meets `box`, until one passes.
  template <class Test>
  bool any_meeting(const Box& box, Test test) const {
    return any_square(box, [&](int square) {
      return std::any_of(squares_[square].begin(), squares_[square].end(), [&](int index) {
        const Box shared = box.within(boxes_[index]);
        return shared.area() > 0 && line(shared.y1) * side_ + line(shared.x1) == square && test(index);
      });
    });
  }

 private:
  int line(double position) const { return int(std::clamp(position / extent_ * side_, 0.0, side_ - 1.0)); }

  template <class Test>
  bool any_square(const Box& box, Test test) const {
    for (int y = line(box.y1); y <= line(box.y2); ++y) {
      for (int x = line(box.x1); x <= line(box.x2); ++x) {
        if (test(y * side_ + x)) return true;
      }
    }
    return false;
  }

  const std::vector<Box>& boxes_;
  int side_;
  double extent_ = 1;
  std::vector<std::vector<int>> squares_;
};

// Windows of one level can overlap by exactly a half. Rounding then decides, so it follows the reference's 1-based
// sums.
double reference_area(const Box& box) { return (box.x2 - (box.x1 + 1) + 1) * (box.y2 - (box.y1 + 1) + 1); }

}  // namespace

std::vector<int> suppress(const std::vector<Box>& boxes, double overlap, double mutual) {
  BoxGrid grid(boxes);
  std::vector<int> kept;
  for (int i = 0; i < int(boxes.size()); ++i) {
    const auto covers = [&](int other) {
      return reference_area(boxes[i].within(boxes[other])) / reference_area(boxes[i]) > overlap ||
             intersection_over_union(boxes[i], boxes[other]) > mutual;
    };
    if (grid.any_meeting(boxes[i], covers)) continue;
    grid.add(i);
    kept.push_back(i);
  }
  return kept;
}

std::vector<Tally> tally_votes(const std::vector<Box>& boxes, const float* scores, const std::vector<int>& kept,
                               double overlap, double temperature) {
  BoxGrid grid(boxes);
  std::vector<Tally> tallies(kept.size());
  std::vector<int> tally_of(boxes.size());
  for (int i = 0, next = 0; i < int(boxes.size()); ++i) {
    const Box& box = boxes[i];
    grid.any_meeting(box, [&](int better) {
      if (intersection_over_union(box, boxes[better]) > overlap) {
        const double vote = std::exp((scores[i] - scores[better]) / temperature);
        auto& [weight, sum] = tallies[tally_of[better]];
        weight += vote;
        sum = {sum.x1 + vote * box.x1, sum.y1 + vote * box.y1, sum.x2 + vote * box.x2, sum.y2 + vote * box.y2};
      }
      return false;
    });
    if (next < int(kept.size()) && kept[next] == i) {
      tally_of[i] = next++;
      grid.add(i);
    }
  }
  return tallies;
}

}  // namespace levan
