// What it costs to move a part from its anchor (Felzenszwalb, Girshick, McAllester & Ramanan, 2010, equation 4).
#pragma once
#include <array>
#include <cstdint>
#include <limits>

namespace levan {

constexpr int kPartSide = 6;  // the most cells on a side of a part
constexpr int kMaxParts = 32;
constexpr int kMaxShift = 4;  // cells along each axis, as in voc-release5

// The score of a place where a filter may not lie.
constexpr float kNever = -std::numeric_limits<float>::infinity();

// With d the anchor minus the placement, a part pays dx2 dx^2 + dx dx + dy2 dy^2 + dy dy.
struct Deformation {
  float dx2, dx, dy2, dy;
};

// Minus the cost along one axis.
inline float deformation_gain(float quadratic, float linear, int d) {
  return -(quadratic * float(d) + linear) * float(d);
}

struct Shift {
  std::int8_t x, y;  // anchor minus placement
};
using Shifts = std::array<Shift, kMaxParts>;
static_assert(sizeof(Shifts) == 2 * kMaxParts, "Python reads shifts as (parts, 2) bytes");

}  // namespace levan
