// Steps on maps of responses, whose vector lanes run across filters.
#pragma once
#include <cstddef>

#include "detect/deformation.hpp"
#include "detect/rect.hpp"
#include "runtime/targets.hpp"

namespace levan {

constexpr int kTransformTaps = 2 * kMaxShift + 2;
constexpr int kDeformedRows = 4;  // of the distance transform, made at a time

// One vector of filters' responses. Cell (y, x) starts at data[(y - area.top) * row_stride + (x - area.left) * lanes].
struct LaneMap {
  float* data;
  std::ptrdiff_t row_stride;
  Rect area;
};

// Where one lane is added: its cell (y, x) of `area` goes to scores[(y - area.top) * stride + x - area.left].
// Rows of scores are padded, and the padding gets arbitrary values. A null `scores` skips the lane.
struct Term {
  float* scores;
  int stride;
  Rect area;
};

struct MapKernels {
  // Sets the cells that lie in `outer` but not in `inner` to one vector of values.
  void (*fill_frame)(LaneMap map, Rect outer, Rect inner, const float* values);

  // Adds each lane to its term. `area` covers the terms' areas; `scratch` has kDeformedRows + 2 rows of padded(the
  // map's columns) cells.
  void (*add_responses)(LaneMap map, Rect area, const Term* terms, float* scratch);

  // Likewise after a distance transform at every second row and column (Felzenszwalb & Huttenlocher, 2012): cell (y, x)
  // is the maximum over taps (s, t) of map(2y - kMaxShift + s, 2x - kMaxShift + t) + gains[s] + gains[kTransformTaps +
  // t]. `gains` is (2 * kTransformTaps, lanes). The spare tap lets each lane centre on an even or on an odd cell.
  void (*add_deformed)(LaneMap map, Rect area, const float* gains, const Term* terms, float* scratch);

  // The sum of the products of two arrays of `rows` by `length` values, where `length` is a whole number of cells.
  float (*dot)(const float* a, std::ptrdiff_t a_stride, const float* b, std::ptrdiff_t b_stride, int rows, int length);
};
LEVAN_KERNELS(MapKernels, map_kernels)

}  // namespace levan
