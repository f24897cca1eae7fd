#include "detect/map_kernels.hpp"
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
    Floats block[kFloats];
    LEVAN_UNROLL
    for (int i = 0; i < kFloats; ++i) block[i] = load(cells + (x + i) * kFloats);
    transpose(block);
    LEVAN_UNROLL
    for (int i = 0; i < kFloats; ++i) store(lanes + i * stride + x, block[i]);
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

// best[i] = max over t of values[i * step + t * tap_stride] + gains[t]
LEVAN_INLINE void max_over_taps(const float* values, int step, std::ptrdiff_t tap_stride, const float* tap_gains,
                                int count, float* best) {
  Floats gains[kSpringTaps];
  LEVAN_UNROLL
  for (int t = 0; t < kSpringTaps; ++t) gains[t] = load(tap_gains + t * kFloats);
  for (int i = 0; i < count; ++i, values += step) {
    if (step == kFloats) prefetch(values + (kSpringTaps + i % 2) * tap_stride);  // the next two rows
    Floats halves[2];
    LEVAN_UNROLL
    for (int t = 0; t < kSpringTaps; ++t) {
      const Floats value = load(values + t * tap_stride) + gains[t];
      halves[t % 2] = t < 2 ? value : xsimd::max(halves[t % 2], value);
    }
    store(best + i * kFloats, xsimd::max(halves[0], halves[1]));
  }
}

void add_deformed(LaneMap map, Rect area, const float* gains, const Term* terms, float* scratch) {
  const int cols = area.right - area.left, inputs = 2 * (cols + kReach);
  for (int y = area.top; y < area.bottom; ++y) {
    max_over_taps(cell(map, 2 * y - kReach, 2 * area.left - kReach), kFloats, map.row_stride, gains, inputs, scratch);
    max_over_taps(scratch, 2 * kFloats, kFloats, gains + kSpringTaps * kFloats, cols, scratch);
    add_row(scratch, y, area, terms, scratch + inputs * kFloats);
  }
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
