#include "detect/nms.hpp"

#include <cmath>

namespace levan {
namespace {

// Files each group's boxes under the squares of a grid that they touch, which keeps the time for a large photo near
// linear.
class BoxGrid {
 public:
  BoxGrid(const std::vector<Box>& boxes, const std::vector<int>& groups) : boxes_(boxes), groups_(groups) {
    for (const Box& box : boxes) extent_ = std::max({extent_, box.x2, box.y2});
    for (const int group : groups) {
      grids_.resize(std::max<std::size_t>(grids_.size(), group + 1));
      ++grids_[group].count;
    }
    for (Grid& grid : grids_) {
      grid.side = 1 + int(std::sqrt(grid.count) / 24);
      grid.squares.resize(grid.side * grid.side);
    }
  }

  void add(int index) {
    Grid& grid = grids_[groups_[index]];
    any_square(grid, boxes_[index], [&](int square) {
      grid.squares[square].push_back(index);
      return false;
    });
  }

  // Calls test(other) once for each added box of its group that meets this one, until one passes.
  template <class Test>
  bool any_meeting(int index, Test test) const {
    const Grid& grid = grids_[groups_[index]];
    return any_square(grid, boxes_[index], [&](int square) {
      return std::any_of(grid.squares[square].begin(), grid.squares[square].end(), [&](int other) {
        const Box shared = boxes_[index].within(boxes_[other]);
        if (!(shared.area() > 0)) return false;
        // Two boxes may share several squares. Only the one with their intersection's corner counts.
        const int corner_square = line(grid, shared.y1) * grid.side + line(grid, shared.x1);
        return corner_square == square && test(other);
      });
    });
  }

 private:
  struct Grid {
    int count = 0, side = 1;
    std::vector<std::vector<int>> squares;
  };

  int line(const Grid& grid, double position) const {
    return int(std::clamp(position / extent_ * grid.side, 0.0, grid.side - 1.0));
  }

  template <class Test>
  bool any_square(const Grid& grid, const Box& box, Test test) const {
    for (int y = line(grid, box.y1); y <= line(grid, box.y2); ++y) {
      for (int x = line(grid, box.x1); x <= line(grid, box.x2); ++x) {
        if (test(y * grid.side + x)) return true;
      }
    }
    return false;
  }

  const std::vector<Box>& boxes_;
  const std::vector<int>& groups_;
  double extent_ = 1;
  std::vector<Grid> grids_;
};

// Windows of one level can overlap by exactly a half. Rounding then decides, so it follows the reference's 1-based
// sums.
double reference_area(const Box& box) { return (box.x2 - (box.x1 + 1) + 1) * (box.y2 - (box.y1 + 1) + 1); }

}  // namespace

std::vector<int> nms(const std::vector<Box>& boxes, const std::vector<int>& groups, double max_covered,
                     double max_iou) {
  BoxGrid grid(boxes, groups);
  std::vector<int> kept;
  for (int i = 0; i < int(boxes.size()); ++i) {
    const auto covers = [&](int other) {
      const double covered = reference_area(boxes[i].within(boxes[other])) / reference_area(boxes[i]);
      return covered > max_covered || intersection_over_union(boxes[i], boxes[other]) > max_iou;
    };
    if (grid.any_meeting(i, covers)) continue;
    grid.add(i);
    kept.push_back(i);
  }
  return kept;
}

std::vector<Tally> tally_votes(const std::vector<Box>& boxes, const std::vector<int>& groups, const float* scores,
                               const std::vector<int>& kept, double overlap, double temperature) {
  BoxGrid grid(boxes, groups);
  std::vector<Tally> tallies(kept.size());
  std::vector<int> tally_of(boxes.size());
  for (int i = 0, next = 0; i < int(boxes.size()); ++i) {
    const Box& box = boxes[i];
    grid.any_meeting(i, [&](int better) {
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
