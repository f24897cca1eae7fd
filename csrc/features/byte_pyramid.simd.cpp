#include "features/byte_pyramid_kernels.hpp"
#include "features/hog_cells.hpp"
#include "runtime/simd_shorts.hpp"

namespace levan::LEVAN_TARGET {
namespace {

static_assert(kShorts <= kWidestVector);
alignas(64) constexpr std::int16_t kLanes[kWidestVector] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                            11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                            22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

LEVAN_INLINE Shorts samples(const std::uint8_t* from) { return bytes_to_shorts(from) << kPixelBits; }
LEVAN_INLINE Shorts samples(const std::int16_t* from) { return load(from); }

LEVAN_INLINE Shorts blend(Shorts first, Shorts second, Shorts third, const ThreeTaps& taps) {
  return first + times_fraction(second - first, taps.weights[0]) + times_fraction(third - first, taps.weights[1]);
}

// The band is transposed between the passes, so that both run along whole vectors.
template <class Sample>
void resize(const ShortBand<Sample>& original) {
  const ShortBand<Sample> band = original;
  const auto input_row = [&](int y) {
    return band.input + (y < band.input_rows ? y : band.input_rows - 1) * band.input_stride;
  };
  for (int top = 0; top < band.output_rows; top += 8) {
    const Sample* inputs[8][3];
    for (int i = 0; i < 8 * 3; ++i) inputs[i / 3][i % 3] = input_row(band.vertical[top + i / 3].first + i % 3);
    for (std::ptrdiff_t x = 0; x < band.input_cols; x += kShorts) {
      Shorts rows[8];
      LEVAN_UNROLL
      for (int i = 0; i < 8; ++i) {
        rows[i] = blend(samples(inputs[i][0] + x), samples(inputs[i][1] + x), samples(inputs[i][2] + x),
                        band.vertical[top + i]);
      }
      store_transposed(rows, band.scratch + x * kShorts + top, kShorts);
    }
  }
  for (int x = 0; x < band.output_cols; x += 8) {
    Shorts columns[8];
    LEVAN_UNROLL
    for (int i = 0; i < 8; ++i) {
      const ThreeTaps& taps = band.horizontal[x + i];
      const std::int16_t* first = band.scratch + std::ptrdiff_t(taps.first) * kShorts;
      columns[i] = blend(load(first), load(first + kShorts), load(first + 2 * kShorts), taps);
    }
    store_transposed(columns, band.output + x, band.output_stride);
  }
}

void widen(const std::uint8_t* input, int cols, std::int16_t* output) {
  for (int x = 0; x < cols; x += kShorts) store(output + x, samples(input + x));
}

// Which of 18 directions, 20 degrees apart, is nearest. A vertical one goes to 4 or 13, or where `tilted` is all
// ones to 5 or 14.
LEVAN_INLINE Shorts direction(Shorts dx, Shorts dy, Shorts tilted) {
  constexpr std::int16_t kTan10 = 5777, kTan30 = 18919, kTan40 = 27497, kTan20 = 11928;  // times 32768
  const Shorts across = xsimd::abs(dx), down = xsimd::abs(dy), one(1);
  Shorts steps(0);  // from the horizontal
  steps = add_where(down > times_fraction(across, kTan10), steps, one);
  steps = add_where(down > times_fraction(across, kTan30), steps, one);
  steps = add_where(times_fraction(down, kTan40) > across, steps, one);
  steps = add_where(times_fraction(down, kTan20) > across, steps, one);
  const Shorts upward = dy >> 15, mirrored = ((dx + (upward ^ tilted)) ^ dy) >> 15;  // all ones where true
  const Shorts bin = (steps ^ mirrored) + (mirrored & Shorts(10)) + (upward & Shorts(9));
  return add_where(bin == Shorts(kBins), bin, Shorts(-kBins));
}

// Takes the gradient of the colour in which it is steepest; ties go to red, then green.
void gradients(const std::int16_t* row, std::ptrdiff_t stride, int cols, bool is_resized, ShortGradients output) {
  // In the reference, the rounding of a resize tilts about a quarter of the vertical gradients, a column at a time.
  const Shorts tilted = add_where((load(kLanes) & Shorts(3)) == Shorts(1), 0, is_resized ? -1 : 0);
  for (std::ptrdiff_t x = 0; x < cols - 1; x += kShorts) {
    Shorts dx, dy;
    Ints best_low, best_high;
    LEVAN_UNROLL
    for (int colour = 0; colour < 3; ++colour) {
      const std::int16_t* here = row + colour * stride + x;
      const Shorts across = load(here + 1) - load(here - 1), down = load(here + 3 * stride) - load(here - 3 * stride);
      Shorts low, high;
      interleave(across, down, low, high);
      const Ints square_low = multiply_pairs(low, low), square_high = multiply_pairs(high, high);
      if (colour == 0) {
        dx = across, dy = down, best_low = square_low, best_high = square_high;
      } else {
        const auto steeper = pack_pairs(square_low - best_low, square_high - best_high) > Shorts(0);
        dx = xsimd::select(steeper, across, dx), dy = xsimd::select(steeper, down, dy);
        best_low = xsimd::max(best_low, square_low), best_high = xsimd::max(best_high, square_high);
      }
    }
    const auto magnitude = [](Ints square) {
      return xsimd::nearbyint_as_int(xsimd::sqrt(xsimd::to_float(square >> 2 * (kPixelBits - kMagnitudeBits))));
    };
    store(output.magnitudes + x, pack_pairs(magnitude(best_low), magnitude(best_high)));
    store(output.bins + x, direction(dx, dy, tilted));
  }
}

// Pixel i of a cell's `size` has this share, over 2 * size, in the cell after it, and the rest in the one before.
constexpr int rising(int i) { return 2 * i + 1; }

// The weighted mean of each column's magnitudes in each bin. Lanes run along the row, so no vote is scattered.
template <int kSize>
LEVAN_FLATTEN void vote_in_columns(const VotingBand& original) {
  const VotingBand band = original;
  constexpr int kWeightUnit = 32768 / (2 * kSize * kSize);
  const int end = band.cells * kSize - 1;  // the grid's last pixel casts no vote
  for (int x = -kSize / 2; x < end; x += kShorts) {
    const Shorts inside = add_where(Shorts(std::int16_t(end - x < kShorts ? end - x : kShorts)) > load(kLanes), 0, -1);
    Shorts bins[kSize], upper[kSize], lower[kSize];
    LEVAN_UNROLL
    for (int i = 0; i < kSize; ++i) {
      const Shorts magnitudes = load(band.rows[i].magnitudes + x) & inside;
      bins[i] = load(band.rows[i].bins + x);
      upper[i] = times_fraction(magnitudes, std::int16_t(rising(kSize - 1 - i) * kWeightUnit));
      lower[i] = times_fraction(magnitudes, std::int16_t(rising(i) * kWeightUnit));
    }
    std::int16_t *carry = band.carry + x + kSize / 2, *columns = band.columns + x + kSize / 2;
    Shorts bin(0);
    LEVAN_NO_UNROLL
    for (int count = 0; count < kBins; ++count, bin += Shorts(1), carry += band.stride, columns += band.stride) {
      Shorts upper_sum = load(carry), lower_sum(0);
      LEVAN_UNROLL
      for (int i = 0; i < kSize; ++i) {
        const auto matches = bins[i] == bin;
        upper_sum = add_where(matches, upper_sum, upper[i]), lower_sum = add_where(matches, lower_sum, lower[i]);
      }
      store(columns, upper_sum), store(carry, lower_sum);
    }
  }
}

// Each lane is the sum of kCount neighbours in the sequence of the vectors values(first), values(first + 1)...
template <int kCount, class Values>
LEVAN_INLINE Floats sum_neighbours(int first, Values values) {
  if constexpr (kCount == 1) {
    return values(first);
  } else {
    Floats even, odd;
    unzip(sum_neighbours<kCount / 2>(first, values), sum_neighbours<kCount / 2>(first + kCount / 2, values), even, odd);
    return even + odd;
  }
}

template <int kSize>
LEVAN_FLATTEN void vote_in_cells(const VotingBand& band, CellRow above, CellRow row) {
  std::int16_t ramps[2][kShorts];
  for (int i = 0; i < kShorts; ++i) ramps[0][i] = ramps[1][kShorts - 1 - i] = std::int16_t(rising(i % kSize));
  const Shorts rise = load(ramps[0]), fall = load(ramps[1]);
  constexpr float kUnit = 0.5f / (1 << kMagnitudeBits);  // a column's mean times kSize, and the ramp over 2 * kSize
  const std::int16_t* columns = band.columns;
  const std::ptrdiff_t stride = band.stride;
  fill_cell_row(band.cells, above, row, [&](int bin, int x) {
    const std::int16_t* first = columns + bin * stride + x * kSize;
    return kUnit * sum_neighbours<kSize / 2>(0, [&](int vector) {
             const std::int16_t* left = first + vector * kShorts;
             return xsimd::to_float(multiply_pairs(load(left), rise) + multiply_pairs(load(left + kSize), fall));
           });
  });
}

void close_row(const VotingBand& band, CellRow above, CellRow row) {
  if (band.cell_size == 2) vote_in_columns<2>(band), vote_in_cells<2>(band, above, row);
  if (band.cell_size == 4) vote_in_columns<4>(band), vote_in_cells<4>(band, above, row);
  if (band.cell_size == 8) vote_in_columns<8>(band), vote_in_cells<8>(band, above, row);
}

LEVAN_FLATTEN void normalise(CellRow row, CellRow below, int cells, std::uint8_t* codes) {
  constexpr int kQuads = kChannels / 4;
  for (int x = 0; x < cells - 2; x += kFloats, codes += kFloats * kChannels) {
    Floats channels[kChannels], quads[kQuads];  // a quad has four channels' codes in each lane
    normalise_cells(row, below, x, kCodeScale, channels);
    LEVAN_UNROLL
    for (int i = 0; i < kQuads; ++i) {
      const auto code = [&](int byte) { return xsimd::nearbyint_as_int(channels[4 * i + byte]) << 8 * byte; };
      quads[i] = xsimd::bitwise_cast<float>(code(0) | code(1) | code(2) | code(3));
    }
    // Each unzip rotates the bits of an element's index by one, until those of its cell come first.
    LEVAN_UNROLL
    for (int lanes = kFloats; lanes > 1; lanes /= 2) {
      Floats next[kQuads];
      LEVAN_UNROLL
      for (int i = 0; i < kQuads / 2; ++i) unzip(quads[2 * i], quads[2 * i + 1], next[i], next[kQuads / 2 + i]);
      LEVAN_UNROLL
      for (int i = 0; i < kQuads; ++i) quads[i] = next[i];
    }
    LEVAN_UNROLL
    for (int i = 0; i < kQuads; ++i) store(reinterpret_cast<float*>(codes) + i * kFloats, quads[i]);
  }
}

}  // namespace

const BytePyramidKernels byte_pyramid_kernels_table = {
    kShorts, widen, resize<std::uint8_t>, resize<std::int16_t>, gradients, close_row, normalise};

}  // namespace levan::LEVAN_TARGET
