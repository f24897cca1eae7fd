#include "detect/fft/map_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

LEVAN_INLINE float* cell(const LaneMap& map, int y, int x) {
  return map.data + (y - map.area.top) * map.row_stride + (x - map.area.left) * kFloats;
}

void fill_frame(LaneMap map, Rect outer, Rect inner, const float* values) {
  const Floats value = load(values);
  const auto fill = [&](int y, int left, int right) {
    float* first = cell(map, y, left);
    for (int i = 0; i < right - left; ++i) store(first + i * kFloats, value);
  };
  for (int y = outer.top; y < outer.bottom; ++y) {
    const bool crosses = y >= inner.top && y < inner.bottom && inner.left < outer.right;
    const int gap = crosses ? inner.left : outer.right;
    fill(y, outer.left, gap);
    if (crosses) fill(y, inner.right > outer.left ? inner.right : outer.left, outer.right);
  }
}

// Turns `cells`, which are row y of `area`, into one row per lane, and adds each to its term.
void add_row(const float* cells, int y, Rect area, const Term* terms, float* lanes) {
  const int cols = area.right - area.left, stride = (cols + 2 * kFloats - 1) / kFloats * kFloats;
  for (int x = 0; x < cols; x += kFloats) {
    Floats square[kFloats];
    LEVAN_UNROLL
    for (int i = 0; i < kFloats; ++i) square[i] = load(cells + (x + i) * kFloats);
    transpose(square);
    LEVAN_UNROLL
    for (int i = 0; i < kFloats; ++i) store(lanes + i * stride + x, square[i]);
  }
  for (int lane = 0; lane < kFloats; ++lane) {
    const Term term = terms[lane];
    if (!term.scores || y < term.area.top || y >= term.area.bottom) continue;
    const float* values = lanes + lane * stride + (term.area.left - area.left);
    float* scores = term.scores + std::ptrdiff_t(y - term.area.top) * term.stride;
    for (int x = 0; x < term.area.right - term.area.left; x += kFloats) {
      store(scores + x, load(scores + x) + load(values + x));
    }
  }
}

void add_responses(LaneMap map, Rect area, const Term* terms, float* scratch) {
  for (int y = area.top; y < area.bottom; ++y) add_row(cell(map, y, area.left), y, area, terms, scratch);
}

// For each of `count` places, `step` apart, and each r below kOutputs:
// best[r * best_stride] = max over t of values[(2 r + t) * tap_stride] + gains[t]
template <int kOutputs>
LEVAN_INLINE void max_over_taps(const float* values, int step, std::ptrdiff_t tap_stride, const float* tap_gains,
                                int count, float* best, int best_stride) {
  Floats gains[kTransformTaps];
  LEVAN_UNROLL
  for (int t = 0; t < kTransformTaps; ++t) gains[t] = load(tap_gains + t * kFloats);
  for (int i = 0; i < count; ++i, values += step, best += kFloats) {
    Floats most[kOutputs];
    const float* next = values;
    LEVAN_UNROLL
    for (int at = 0; at < kTransformTaps + 2 * (kOutputs - 1); ++at, next += tap_stride) {
      if (step == kFloats && at >= kTransformTaps - 2) prefetch(next + 8 * 16);
      const Floats value = load(next);
      LEVAN_UNROLL
      for (int r = 0; r < kOutputs; ++r) {
        const int t = at - 2 * r;
        if (t >= 0 && t < kTransformTaps) most[r] = t ? xsimd::max(most[r], value + gains[t]) : value + gains[0];
      }
    }
    LEVAN_UNROLL
    for (int r = 0; r < kOutputs; ++r) store(best + r * best_stride, most[r]);
  }
}

// Neighbouring rows share most of what they read.
template <int kRows>
void add_deformed_rows(const LaneMap& map, int top, Rect area, const float* gains, const Term* terms, float* scratch) {
  const int cols = area.right - area.left, inputs = 2 * (cols + kMaxShift), stride = (inputs + 1) * kFloats;
  max_over_taps<kRows>(cell(map, 2 * top - kMaxShift, 2 * area.left - kMaxShift), kFloats, map.row_stride, gains,
                       inputs, scratch, stride);
  for (int r = 0; r < kRows; ++r) {
    float* row = scratch + r * stride;
    max_over_taps<1>(row, 2 * kFloats, kFloats, gains + kTransformTaps * kFloats, cols, scratch, 0);
    add_row(scratch, top + r, area, terms, scratch + kDeformedRows * stride);
  }
}

void add_deformed(LaneMap map, Rect area, const float* gains, const Term* terms, float* scratch) {
  int y = area.top;
  for (; y + kDeformedRows <= area.bottom; y += kDeformedRows) {
    add_deformed_rows<kDeformedRows>(map, y, area, gains, terms, scratch);
  }
  for (; y < area.bottom; ++y) add_deformed_rows<1>(map, y, area, gains, terms, scratch);
}

float dot(const float* a, std::ptrdiff_t a_stride, const float* b, std::ptrdiff_t b_stride, int rows, int length) {
  Floats total(0.f);
  for (int y = 0; y < rows; ++y, a += a_stride, b += b_stride) {
    Floats even(0.f), odd(0.f);
    for (int i = 0; i < length; i += 2 * kFloats) {
      even = xsimd::fma(load(a + i), load(b + i), even);
      odd = xsimd::fma(load(a + i + kFloats), load(b + i + kFloats), odd);
    }
    total += even + odd;
  }
  return xsimd::reduce_add(total);
}

}  // namespace

const MapKernels map_kernels_table = {fill_frame, add_responses, add_deformed, dot};

}  // namespace levan::LEVAN_TARGET
