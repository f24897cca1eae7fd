// What it costs to move parts from their anchors, and where each ends up.
#pragma once
#include <cstdint>
#include <limits>
#include <vector>

#include "detect/responses.hpp"

namespace levan {

// With d the anchor minus the placement, a part pays dx2 dx^2 + dx dx + dy2 dy^2 + dy dy.
struct Deformation {
  float dx2, dx, dy2, dy;
};

inline float spring_gain(float quadratic, float linear, int d) { return -(quadratic * float(d) + linear) * float(d); }

// The response at a cell where a part may not lie.
constexpr float kNever = -std::numeric_limits<float>::infinity();

struct Shift {
  std::int8_t x, y;  // anchor minus placement
};

// The springs of a bank of parts, one to a lane. Part i is anchored at the cells (2y + odd_y, 2x + odd_x).
class Springs {
 public:
  struct Spring {
    Deformation cost;
    int odd_y, odd_x;
  };

  struct Move {
    Shift shift;
    float down, across;  // the gains
  };
  static constexpr int kSpan = 2 * kReach + 1, kMostMoves = kSpan * kSpan;

  Springs() = default;
  Springs(std::vector<Spring> springs, int lanes);

  const float* gains() const { return gains_.data(); }

  // The cells whose responses the distance transform reads to give `area`.
  static Rect inputs(Rect area) {
    return {2 * area.top - kReach, 2 * area.left - kReach, 2 * area.bottom + kReach, 2 * area.right + kReach};
  }

  // Keeps the parts within `allowed`, for the distance transform over `area`.
  static void confine(const Responses& responses, Rect area, Rect allowed);

  // Lists the placements behind cell (y, x) of the distance transform that lack at most `doubt` of the best one's
  // score, from the left and then from the top. Returns how many.
  int best_moves(const Responses& responses, int part, int y, int x, float doubt, Move* moves) const;

 private:
  std::vector<Spring> springs_;
  std::vector<float> gains_;  // (vector, 2 * kSpringTaps, lane)
};

}  // namespace levan
