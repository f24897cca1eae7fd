#include "detect/cascade/byte_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr int kVectorBytes = 4 * kFloats;

// The compiler vectorises this.
LEVAN_INLINE void to_codes(const float* __restrict values, std::size_t count, float scale,
                           std::uint8_t* __restrict codes) {
  for (std::size_t i = 0; i < count; ++i) {
    const int code = int(values[i] * scale + 0.5f), above_zero = code > 0 ? code : 0;
    codes[i] = std::uint8_t(above_zero < kLargestCode ? above_zero : kLargestCode);
  }
}

void encode(const float* features, std::size_t count, std::uint8_t* codes) {
  to_codes(features, count, kCodeScale, codes);
}

// The compiler vectorises this.
void pool(const std::uint8_t* __restrict roots, const std::uint8_t* __restrict upper,
          const std::uint8_t* __restrict lower, int count, std::uint8_t* __restrict root_inputs,
          std::uint8_t* __restrict part_inputs) {
  constexpr int kSquareUnit = int(kCodeScale * kCodeScale / kSquareScale);
  for (std::ptrdiff_t at = 0; at < std::ptrdiff_t(count) * kChannels; at += kChannels) {
    int square = 0;
    for (int c = 0; c < kChannels; ++c) {
      const std::ptrdiff_t left = 2 * at + c, right = left + kChannels;
      const std::uint8_t first = upper[left] + upper[right], second = lower[left] + lower[right];
      const std::uint8_t mean = std::uint8_t(((first + second) >> 1) + 1) >> 1;
      part_inputs[at + c] = mean;
      square += std::int16_t(mean) * std::int16_t(mean);
    }
    copy_32_bytes(roots + at, root_inputs + at);
    const int code = (square + kSquareUnit / 2) / kSquareUnit;
    root_inputs[at + kChannels - 1] = std::uint8_t(code < kLargestCode ? code : kLargestCode);
  }
}

// Lanes run across filters. Twelve sums stay in registers: for all six columns, of one or two rows or half the filters.
constexpr int kPanelVectors = kPanelFilters / kFloats;
constexpr int kPassVectors = kPanelVectors > 1 ? 2 : 1, kPassRows = 2 / kPassVectors;
constexpr int kSums = kPassRows * kPanelCols * kPassVectors, kPassFilters = kPassVectors * kFloats;

// Positions in a row lie kStep cells apart.
template <int kStep>
LEVAN_FLATTEN void add_panel(const std::ptrdiff_t row_offset, const std::uint8_t* first, std::ptrdiff_t row_stride,
                             const PanelWeights& panel, const std::int8_t* weights, Ints* totals) {
  const std::ptrdiff_t step = panel.spacing * kChannels;
  for (int y = 0; y < panel.rows; ++y, first += panel.spacing * row_stride) {
    Ints sums[kSums];
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = Ints(0);
    for (const std::uint8_t *cell = first, *end = cell + panel.cols * step; cell != end; cell += step) {
      LEVAN_UNROLL
      for (int channel = 0; channel < kChannels; channel += 4, weights += 4 * kPanelFilters) {
        LEVAN_UNROLL
        for (int i = 0; i < kSums; ++i) {
          const int position = i / kPassVectors, row = position / kPanelCols, col = position % kPanelCols;
          const Ints codes = four_bytes(cell + row * row_offset + col * kStep * kChannels + channel);
          sums[i] = dot_in_halves(sums[i], codes, load_bytes(weights + i % kPassVectors * kVectorBytes));
        }
      }
    }
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) totals[i] += join_halves(sums[i]);
  }
}

// Calls visit(totals, row, x, filter) with the (kPassRows, kPanelCols, kPassVectors) responses from there on.
// With a kStep of 2, each row starts one cell after the one before.
template <int kStep, class Visit>
LEVAN_INLINE void apply_panel(ByteCells cells, int count, const PanelWeights& panel, Visit visit) {
  const std::ptrdiff_t row_offset = cells.row_stride + (kStep - 1) * kChannels;
  for (int x = 0; x < count; x += kStep * kPanelCols) {
    for (int row = 0; row < kPanelRows; row += kPassRows) {
      for (int filter = 0; filter < kPanelFilters; filter += kPassFilters) {
        Ints totals[kSums];
        LEVAN_UNROLL
        for (int i = 0; i < kSums; ++i) totals[i] = Ints(0);
        add_panel<kStep>(row_offset, cells.data + row * row_offset + x * kChannels, cells.row_stride, panel,
                         panel.data + 4 * filter, totals);
        visit(totals, row, x, filter);
      }
    }
  }
}

void project(ByteCells cells, int count, PanelWeights panel, const float* units, const float* offsets,
             std::uint8_t* codes) {
  apply_panel<1>(cells, count, panel, [&](const Ints* totals, int row, int x, int filter) {
    float values[kSums * kFloats];
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const int first = filter + i % kPassVectors * kFloats;
      store(values + i * kFloats, xsimd::to_float(totals[i]) * load(units + first) + load(offsets + first));
    }
    std::uint8_t batch[kSums * kFloats];
    to_codes(values, kSums * kFloats, 1, batch);
    for (int i = 0; i < kPassRows * kPanelCols; ++i) {
      std::memcpy(codes + (row + i / kPanelCols) * cells.row_stride + (x + i % kPanelCols) * kChannels + filter,
                  batch + i * kPassFilters, kPassFilters);
    }
  });
}

void estimate(ByteCells cells, int count, PanelWeights panel, std::int32_t* upper, std::int32_t* lower) {
  apply_panel<2>(cells, 2 * count, panel, [&](const Ints* totals, int row, int x, int filter) {
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const int position = i / kPassVectors;
      std::int32_t* sums =
          (row + position / kPanelCols ? lower : upper) + (x / 2 + position % kPanelCols) * kPanelFilters;
      totals[i].store_unaligned(sums + filter + i % kPassVectors * kFloats);
    }
  });
}

int find_peaks(const std::int32_t* above, const std::int32_t* row, const std::int32_t* below, int count,
               const std::int32_t* bars, const std::int32_t* tolerances, Passed* passed) {
  const auto ints = [](const std::int32_t* from) { return Ints::load_unaligned(from); };
  Passed* next = passed;
  for (int first = 0; first < count * kPanelFilters; first += 64) {
    std::uint64_t bits = 0;  // one for each filter at each of four positions
    LEVAN_UNROLL
    for (int bit = 0; bit < 64; bit += kFloats) {
      const int left = first + bit, right = left + kPanelFilters, filter = bit % kPanelFilters;
      const Ints around = xsimd::max(xsimd::max(ints(above + left), ints(above + right)),
                                     xsimd::max(ints(below + left), ints(below + right)));
      bits |= lane_bits(ints(row + left) > xsimd::max(around - ints(tolerances + filter), ints(bars + filter))) << bit;
    }
    for (; bits; bits &= bits - 1) {
      const unsigned index = first + lowest_bit(bits);
      *next++ = {int(index / kPanelFilters), int(index % kPanelFilters)};
    }
  }
  return int(next - passed);
}

// Each vector of weights is loaded once for kCount windows.
template <int kCount>
LEVAN_INLINE void dot_some(const std::uint8_t* const* corners, std::ptrdiff_t row_stride, const std::int8_t* weights,
                           int rows, int cols, float unit, float* responses) {
  constexpr int kStep = 2 * kChannels;
  Ints totals[kCount];
  for (Ints& total : totals) total = Ints(0);
  for (std::ptrdiff_t y = 0; y < rows; ++y) {
    Ints sums[kCount];  // each row has its own, so that it need not wait for the one before
    for (Ints& sum : sums) sum = Ints(0);
    for (std::ptrdiff_t at = y * row_stride, end = at + cols * kChannels; at < end;) {
      LEVAN_UNROLL
      for (int v = 0; v < kStep / kVectorBytes; ++v, at += kVectorBytes, weights += kVectorBytes) {
        const Ints signs = load_bytes(weights);
        LEVAN_UNROLL
        for (int i = 0; i < kCount; ++i) sums[i] = dot_bytes(sums[i], load_bytes(corners[i] + at), signs);
      }
    }
    LEVAN_UNROLL
    for (int i = 0; i < kCount; ++i) totals[i] += sums[i];
  }
  LEVAN_UNROLL
  for (int i = 0; i < kCount; ++i) responses[i] = unit * float(xsimd::reduce_add(totals[i]));
}

void dot(const std::uint8_t* const* corners, int count, std::ptrdiff_t row_stride, const std::int8_t* weights, int rows,
         int cols, float unit, float* responses) {
  int i = 0;
  for (; i + 4 <= count; i += 4) dot_some<4>(corners + i, row_stride, weights, rows, cols, unit, responses + i);
  for (; i + 2 <= count; i += 2) dot_some<2>(corners + i, row_stride, weights, rows, cols, unit, responses + i);
  if (i < count) dot_some<1>(corners + i, row_stride, weights, rows, cols, unit, responses + i);
}

// Lanes run along a row of the filter. Each vector of cells is loaded once for the six rows of weights that meet it.
template <int kRows>
LEVAN_FLATTEN void correlate_rows(ByteCells cells, const std::int8_t* weights, int cols, float* responses) {
  constexpr int kSide = 6, kRowBytes = kSide * kChannels;
  for (int x = 0; x < cols; ++x, cells.data += kChannels, responses += kResponseStride) {
    Ints sums[kRows];
    LEVAN_UNROLL
    for (int i = 0; i < kRows; ++i) sums[i] = Ints(0);
    LEVAN_NO_UNROLL
    for (int at = 0; at < kRowBytes; at += kVectorBytes) {
      Ints column[kSide];
      LEVAN_UNROLL
      for (int row = 0; row < kSide; ++row) column[row] = load_bytes(weights + row * kRowBytes + at);
      const std::uint8_t* next = cells.data + at;
      LEVAN_UNROLL
      for (int y = 0; y < kRows + kSide - 1; ++y, next += cells.row_stride) {
        const Ints codes = load_bytes(next);
        LEVAN_UNROLL
        for (int i = 0; i < kRows; ++i) {
          if (y >= i && y < i + kSide) sums[i] = dot_in_halves(sums[i], codes, column[y - i]);
        }
      }
    }
    LEVAN_UNROLL
    for (int first = 0; first < kRows; first += kSummedRows) {
      Ints rows[kSummedRows];
      LEVAN_UNROLL
      for (int i = 0; i < kSummedRows; ++i) rows[i] = first + i < kRows ? join_halves(sums[first + i]) : Ints(0);
      store(responses + first, sum_rows(rows));
    }
  }
}

void correlate(ByteCells cells, const std::int8_t* weights, int rows, int cols, float* responses) {
  static constexpr decltype(&correlate_rows<1>) kByRows[] = {correlate_rows<1>, correlate_rows<2>, correlate_rows<3>,
                                                             correlate_rows<4>, correlate_rows<5>, correlate_rows<6>,
                                                             correlate_rows<7>};
  const int upper = rows > 7 ? rows / 2 : 0;
  if (upper) kByRows[upper - 1](cells, weights, cols, responses);
  kByRows[rows - upper - 1]({cells.data + upper * cells.row_stride, cells.row_stride}, weights, cols,
                            responses + upper);
}

void add_best(const float* responses, const Moves& down, const Moves& across, int rows, int cols, float unit,
              float* scores) {
  for (int x = 0; x < cols; ++x, responses += 2 * kResponseStride) {
    float column[16];
    for (int y = 0; y < 2 * (rows - 1) + down.count; y += kFloats) {
      Floats best = load(responses + y) + across.gains[0];
      for (int t = 1; t < across.count; ++t)
        best = xsimd::max(best, load(responses + t * kResponseStride + y) + across.gains[t]);
      store(column + y, best);
    }
    for (int y = 0; y < rows; ++y) {
      float best = column[2 * y] + down.gains[0];
      for (int s = 1; s < down.count; ++s) {
        const float value = column[2 * y + s] + down.gains[s];
        best = value > best ? value : best;
      }
      scores[y * cols + x] += unit * best;
    }
  }
}

}  // namespace

const ByteKernels byte_kernels_table = {encode, pool, project, estimate, find_peaks, dot, correlate, add_best};

}  // namespace levan::LEVAN_TARGET
