#include "detect/fft/distance_transform.hpp"

namespace levan {

DistanceTransform::DistanceTransform(std::vector<Lane> parts, int lanes) : parts_(std::move(parts)) {
  const std::size_t vectors = (parts_.size() + lanes - 1) / lanes;
  gains_.assign(vectors * 2 * kTransformTaps * lanes, kNever);
  for (int part = 0; part < int(parts_.size()); ++part) {
    const auto& [cost, odd_y, odd_x] = parts_[part];
    float *down = &gains_[first_gain(part, lanes)], *across = down + kTransformTaps * lanes;
    for (int tap = 0; tap < kSpan; ++tap) {
      down[(odd_y + tap) * lanes] = deformation_gain(cost.dy2, cost.dy, kMaxShift - tap);
      across[(odd_x + tap) * lanes] = deformation_gain(cost.dx2, cost.dx, kMaxShift - tap);
    }
  }
}

void DistanceTransform::confine(const Responses& responses, Rect area, Rect allowed) {
  const std::vector<float> never(responses.lanes, kNever);
  for (int v = 0; v < responses.vectors; ++v) {
    map_kernels().fill_frame(responses.vector(v), inputs(area), allowed, never.data());
  }
}

int DistanceTransform::best_moves(const Responses& responses, int part, int y, int x, float margin, Move* moves) const {
  const Lane& lane = parts_[part];
  const std::ptrdiff_t lanes = responses.lanes, row_stride = responses.row_stride();
  const float* corner = responses.at(part, 2 * y + lane.odd_y - kMaxShift, 2 * x + lane.odd_x - kMaxShift);
  const float* gains = &gains_[first_gain(part, responses.lanes)];
  const auto down = [&](int row) { return gains[(lane.odd_y + row) * lanes]; };
  const auto across = [&](int col) { return gains[(kTransformTaps + lane.odd_x + col) * lanes]; };
  const auto moved_down = [&](int row, int col) { return corner[row * row_stride + col * lanes] + down(row); };

  float column_bests[kSpan];
  std::fill_n(column_bests, kSpan, kNever);
  for (int row = 0; row < kSpan; ++row) {
    for (int col = 0; col < kSpan; ++col) column_bests[col] = std::max(column_bests[col], moved_down(row, col));
  }
  float best = kNever;
  for (int col = 0; col < kSpan; ++col) best = std::max(best, column_bests[col] + across(col));

  Move* next = moves;
  for (int col = 0; col < kSpan; ++col) {
    if (column_bests[col] + across(col) < best - margin) continue;
    for (int row = 0; row < kSpan; ++row) {
      if (moved_down(row, col) < column_bests[col] - margin) continue;
      *next++ = {{std::int8_t(kMaxShift - col), std::int8_t(kMaxShift - row)}, down(row), across(col)};
    }
  }
  return int(next - moves);
}

}  // namespace levan
