#include "features/hog_cells.hpp"

namespace levan::LEVAN_TARGET {
namespace {

// The reference's directions, rounded as it rounds them.
constexpr double kCos[9] = {1.0, 0.9397, 0.766, 0.5, 0.1736, -0.1736, -0.5, -0.766, -0.9397};
constexpr double kSin[9] = {0.0, 0.342, 0.6428, 0.866, 0.9848, 0.9848, 0.866, 0.6428, 0.342};

// |dy| / (|dx| + |dy|) where direction k gives way to k + 1.
constexpr double border(int k) { return (kCos[k] - kCos[k + 1]) / (kCos[k] - kCos[k + 1] + kSin[k + 1] - kSin[k]); }

// Newton's coefficients of the rising cubic that is k + 1/2 at border(k). Rounded, it gives the direction.
constexpr double divided_difference(int from, int to) {
  if (from == to) return from + 0.5;
  return (divided_difference(from + 1, to) - divided_difference(from, to - 1)) / (border(to) - border(from));
}
constexpr float kBorders[3] = {float(border(0)), float(border(1)), float(border(2))};
constexpr float kCubic[4] = {0.5f, float(divided_difference(0, 1)), float(divided_difference(0, 2)),
                             float(divided_difference(0, 3))};

// The gradient of the colour in which it is steepest; ties go to red, then green.
LEVAN_INLINE void steepest(const double* const* rows, std::ptrdiff_t x, Doubles& dx, Doubles& dy) {
  Doubles best;
  LEVAN_UNROLL
  for (int colour = 0; colour < 3; ++colour) {
    const Doubles across = load(rows[3 + colour] + x + 1) - load(rows[3 + colour] + x - 1);
    const Doubles down = load(rows[6 + colour] + x) - load(rows[colour] + x);
    const Doubles square = across * across + down * down;
    if (colour == 0) {
      dx = across, dy = down, best = square;
    } else {
      const auto steeper = square > best;
      dx = xsimd::select(steeper, across, dx);
      dy = xsimd::select(steeper, down, dy);
      best = xsimd::max(square, best);
    }
  }
  // Where dx is too small to tell directions 4 and 5 apart in float64, the reference takes 4. Tilt those towards it.
  const Doubles along = dy * kSin[4], aside = dx * kCos[4];
  dx = xsimd::select(along + aside == along - aside, dy * 0x1p-14, dx);
}

// The reference's own rule, for the rare pixels that lie too near a border for float32.
void bin_exactly(const double* const* rows, int x, Votes votes) {
  for (int end = x + kFloats; x < end; x += kDoubles) {
    Doubles dx, dy, best(0.0), bins(0.0);
    steepest(rows, x, dx, dy);
    for (int k = 0; k < 9; ++k) {
      const Doubles dot = dx * kCos[k] + dy * kSin[k];
      bins = xsimd::select(xsimd::abs(dot) > best, xsimd::select(dot < 0.0, Doubles(k + 9.0), Doubles(k + 0.0)), bins);
      best = xsimd::max(best, xsimd::abs(dot));
    }
    double values[kDoubles];
    store(values, bins);
    for (int i = 0; i < kDoubles; ++i) votes.offsets[x + i] = int(values[i]) * votes.bin_stride;
  }
}

void gradients(const double* const* image_rows, int cols, Votes votes) {
  const double* rows[9];
  for (int i = 0; i < 9; ++i) rows[i] = image_rows[i];
  // Two loops, since one would be too long a chain for the processor to overlap. The votes hold dx and dy in between.
  float* downs = reinterpret_cast<float*>(votes.offsets);
  for (std::ptrdiff_t x = 0; x < cols - 1; x += kFloats) {
    Doubles dx[2], dy[2];
    steepest(rows, x, dx[0], dy[0]);
    steepest(rows, x + kDoubles, dx[1], dy[1]);
    store(votes.magnitudes + x, narrow(dx[0], dx[1]));
    store(downs + x, narrow(dy[0], dy[1]));
  }
  for (int x = 0; x < cols - 1; x += kFloats) {
    const Floats dx = load(votes.magnitudes + x), dy = load(downs + x);
    store(votes.magnitudes + x, xsimd::sqrt(xsimd::fma(dx, dx, dy * dy)));

    const Floats slope = xsimd::abs(dy) / (xsimd::abs(dx) + xsimd::abs(dy) + 1e-30f);
    Floats turn(kCubic[3]);
    LEVAN_UNROLL
    for (int k = 2; k >= 0; --k) turn = xsimd::fma(turn, slope - kBorders[k], Floats(kCubic[k]));
    const Floats nearest = (turn + 0x1.8p23f) - 0x1.8p23f;
    // dy is never -0, and the sign of a zero dx matters only with dy = 0, which casts no vote.
    const Ints upward = xsimd::bitwise_cast<std::int32_t>(dy) >> 31;
    const Ints mirrored = xsimd::bitwise_cast<std::int32_t>(dx ^ dy) >> 31;
    Ints bin = (xsimd::to_int(nearest) ^ mirrored) + (mirrored & Ints(10)) + (upward & Ints(9));
    bin = xsimd::select(bin == Ints(18), Ints(0), bin);
    (bin * Ints(votes.bin_stride)).store_unaligned(votes.offsets + x);
    if (xsimd::any(xsimd::abs(turn - nearest) > 0.49999f)) bin_exactly(image_rows, x, votes);
  }
}

// A pixel's four cells are adjacent in `pairs`, so its vote is one short vector. Pixels are visited two cells apart:
// they share their weights, and no update has to wait for the one before.
void vote(Votes votes, int last, int cell_size, float lower, float* pairs) {
  const std::ptrdiff_t step = 2 * cell_size;
  for (int start = 1; start <= step; ++start) {
    const int place = 2 * start + 1 + cell_size;  // in halves of a pixel, from the centre of cell -1
    const float right = float(place % int(step)) / float(step);
    const Quad weights = Quad(1 - right, 1 - right, right, right) * Quad(1 - lower, lower, 1 - lower, lower);
    float* cells = pairs + place / int(step) * 2;
    LEVAN_UNROLL_4
    for (std::ptrdiff_t x = start; x <= last; x += step, cells += 4) {
      float* four = cells + votes.offsets[x];
      xsimd::fma(Quad(votes.magnitudes[x]), weights, Quad::load_unaligned(four)).store_unaligned(four);
    }
  }
}

void close_row(float* pairs, int bin_stride, float* carry, int cells, CellRow above, CellRow row) {
  fill_cell_row(cells, above, row, [&](int bin, int x) {
    const float* shares = pairs + bin * bin_stride + 2 * (x + 1);
    float* carried = carry + bin * row.stride + x;
    Floats upper, lower;
    unzip(load(shares), load(shares + kFloats), upper, lower);
    upper += load(carried);
    store(carried, lower);
    return upper;
  });
  for (int bin = 0; bin < kBins; ++bin) {
    for (int x = 0; x < 2 * (cells + 2); x += kFloats) store(pairs + bin * bin_stride + x, Floats(0.f));
  }
}

void normalise(CellRow row, CellRow below, int cells, float* features) {
  for (int x = 0; x < cells - 2; x += kFloats) {
    Floats channels[kChannels];
    normalise_cells(row, below, x, 1, channels);
    const int count = cells - 2 - x;
    for (int first = 0; first < kChannels; first += kFloats) {
      Floats square[kFloats];
      LEVAN_UNROLL
      for (int i = 0; i < kFloats; ++i) square[i] = channels[first + i];
      transpose(square);
      LEVAN_UNROLL
      for (int i = 0; i < kFloats; ++i) {
        if (i < count) store(features + std::ptrdiff_t(x + i) * kChannels + first, square[i]);
      }
    }
  }
}

}  // namespace

const HogKernels hog_kernels_table = {gradients, vote, close_row, normalise};

}  // namespace levan::LEVAN_TARGET
