#include "detect/springs.hpp"

namespace levan {

Springs::Springs(std::vector<Spring> springs, int lanes)
    : springs_(std::move(springs)), gains_((springs_.size() + lanes - 1) / lanes * lanes * 2 * kSpringTaps, kNever) {
  for (int part = 0; part < int(springs_.size()); ++part) {
    const auto& [cost, odd_y, odd_x] = springs_[part];
    float* gains = &gains_[part / lanes * lanes * 2 * kSpringTaps + part % lanes];
    for (int tap = 0; tap < kSpan; ++tap) {
      gains[(odd_y + tap) * lanes] = spring_gain(cost.dy2, cost.dy, kReach - tap);
      gains[(kSpringTaps + odd_x + tap) * lanes] = spring_gain(cost.dx2, cost.dx, kReach - tap);
    }
  }
}

void Springs::confine(const Responses& responses, Rect area, Rect allowed) {
  const std::vector<float> never(responses.lanes, kNever);
  for (int v = 0; v < responses.vectors; ++v) {
    map_kernels().fill_frame(responses.vector(v), inputs(area), allowed, never.data());
  }
}

int Springs::best_moves(const Responses& responses, int part, int y, int x, float doubt, Move* moves) const {
  const Spring& spring = springs_[part];
  const std::ptrdiff_t lanes = responses.lanes, row_stride = responses.row_stride();
  const float* window = responses.at(part, 2 * y + spring.odd_y - kReach, 2 * x + spring.odd_x - kReach);
  const float* gains = &gains_[part / lanes * lanes * 2 * kSpringTaps + part % lanes];
  const float *down = gains + spring.odd_y * lanes, *across = gains + (kSpringTaps + spring.odd_x) * lanes;

  float values[kSpan];
  std::fill_n(values, kSpan, kNever);
  for (int s = 0; s < kSpan; ++s) {
    for (int t = 0; t < kSpan; ++t)
      values[t] = std::max(values[t], window[s * row_stride + t * lanes] + down[s * lanes]);
  }
  float best = kNever;
  for (int t = 0; t < kSpan; ++t) best = std::max(best, values[t] + across[t * lanes]);
  Move* next = moves;
  for (int t = 0; t < kSpan; ++t) {
    if (values[t] + across[t * lanes] < best - doubt) continue;
    for (int s = 0; s < kSpan; ++s) {
      if (window[s * row_stride + t * lanes] + down[s * lanes] < values[t] - doubt) continue;
      *next++ = {{std::int8_t(kReach - t), std::int8_t(kReach - s)}, down[s * lanes], across[t * lanes]};
    }
  }
  return int(next - moves);
}

}  // namespace levan
