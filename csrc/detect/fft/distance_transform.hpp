// The bounded distance transform of a bank of parts' responses, and where each part ends up.
//
// Each anchor gets the maximum of response plus deformation gain over shifts of up to kMaxShift, one axis at a time
// (Felzenszwalb & Huttenlocher, 2012). With so few shifts, trying all is quicker than their lower envelope.
#pragma once
#include <vector>

#include "detect/fft/responses.hpp"

namespace levan {

// One part to a lane. Roots have half the resolution, so a part is anchored at the cells (2y + odd_y, 2x + odd_x).
class DistanceTransform {
 public:
  struct Lane {
    Deformation cost;
    int odd_y, odd_x;
  };

  struct Move {
    Shift shift;
    float down, across;  // the gains
  };
  static constexpr int kSpan = 2 * kMaxShift + 1, kMostMoves = kSpan * kSpan;

  DistanceTransform() = default;
  DistanceTransform(std::vector<Lane> parts, int lanes);

  const float* gains() const { return gains_.data(); }

  // The cells whose responses the transform reads to give `area`.
  static Rect inputs(Rect area) { return grown(doubled(area), kMaxShift); }

  // Keeps the parts within `allowed`, for the transform over `area`.
  static void confine(const Responses& responses, Rect area, Rect allowed);

  // Lists the placements behind cell (y, x) of the transform that lack at most `margin` of the best one's score, from
  // the left and then from the top. Returns how many.
  int best_moves(const Responses& responses, int part, int y, int x, float margin, Move* moves) const;

 private:
  static std::size_t first_gain(int part, int lanes) {
    return std::size_t(part / lanes) * lanes * 2 * kTransformTaps + part % lanes;
  }

  std::vector<Lane> parts_;
  std::vector<float> gains_;  // (vector, down | across, tap, lane)
};

}  // namespace levan
