#include "detect/cascade/byte_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr int kVectorBytes = 4 * kFloats;
constexpr int kCellVectors = kChannels / kFloats;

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

void gather(ByteCells cells, Rect inside, Rect area, std::uint8_t* copy) {
  static constexpr std::uint8_t kOutside[kChannels] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                       0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, kLargestCode};
  for (int y = area.top; y < area.bottom; ++y) {
    int x = area.left;
    if (y >= inside.top && y < inside.bottom) {
      const std::uint8_t* row = cells.data + y * cells.row_stride;
      for (; x < area.right && x < inside.left; ++x, copy += kChannels) copy_32_bytes(kOutside, copy);
      for (; x < area.right && x < inside.right; ++x, copy += kChannels) copy_32_bytes(row + x * kChannels, copy);
    }
    for (; x < area.right; ++x, copy += kChannels) copy_32_bytes(kOutside, copy);
  }
}

template <int kCells>
LEVAN_FLATTEN void project_some_cells(const float* roots, const float* upper, const float* lower, const float* encoder,
                                      std::uint8_t* codes) {
  alignas(64) float inputs[kCells][kProjectionInputs], outputs[kCells * kChannels];
  for (int cell = 0; cell < kCells; ++cell) {
    Floats square(0.f);
    LEVAN_UNROLL
    for (int c = 0; c < kChannels; c += kFloats) {
      const int at = 2 * cell * kChannels + c;
      const Floats mean =
          (load(upper + at) + load(upper + at + kChannels) + load(lower + at) + load(lower + at + kChannels)) * 0.25f;
      square = xsimd::fma(mean, mean, square);
      store(inputs[cell] + c, load(roots + cell * kChannels + c));
      store(inputs[cell] + kChannels + c, mean);
    }
    inputs[cell][kChannels - 1] = xsimd::reduce_add(square);
  }
  Floats sums[kCells * kCellVectors];
  LEVAN_UNROLL
  for (int i = 0; i < kCells * kCellVectors; ++i) {
    sums[i] = load(encoder + kProjectionInputs * kChannels + i % kCellVectors * kFloats);
  }
  for (int input = 0; input < kProjectionInputs; ++input, encoder += kChannels) {
    LEVAN_UNROLL
    for (int i = 0; i < kCells * kCellVectors; ++i) {
      const Floats value(inputs[i / kCellVectors][input]);
      sums[i] = xsimd::fma(value, load(encoder + i % kCellVectors * kFloats), sums[i]);
    }
  }
  LEVAN_UNROLL
  for (int i = 0; i < kCells * kCellVectors; ++i) store(outputs + i * kFloats, sums[i]);
  to_codes(outputs, kCells * kChannels, 1, codes);
}

void project_cells(const float* roots, const float* upper, const float* lower, int count, const float* encoder,
                   std::uint8_t* codes) {
  constexpr int kCells = kCellVectors < 8 ? 12 / kCellVectors : 1;
  for (int x = 0, step; x < count; x += step) {
    step = x + kCells <= count ? kCells : 1;
    const auto run = step == kCells ? project_some_cells<kCells> : project_some_cells<1>;
    run(roots + x * kChannels, upper + 2 * x * kChannels, lower + 2 * x * kChannels, encoder, codes + x * kChannels);
  }
}

// Lanes run across filters. Twelve sums stay in registers: for all six columns, of one or two rows or half the filters.
constexpr int kPanelVectors = kPanelFilters / kFloats;
constexpr int kPassVectors = kPanelVectors > 1 ? 2 : 1, kPassRows = 2 / kPassVectors;
constexpr int kSums = kPassRows * kPanelCols * kPassVectors, kPassFilters = kPassVectors * kFloats;

LEVAN_FLATTEN void add_panel(const std::uint8_t* first, std::ptrdiff_t row_stride, const PanelWeights& panel,
                             const std::int8_t* weights, Ints* totals) {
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
          const Ints codes = four_bytes(cell + row * row_stride + col * kChannels + channel);
          sums[i] = dot_in_halves(sums[i], codes, load_bytes(weights + i % kPassVectors * kVectorBytes));
        }
      }
    }
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) totals[i] += join_halves(sums[i]);
  }
}

// Calls visit(totals, row, x, filter) with the (kPassRows, kPanelCols, kPassVectors) responses from there on.
template <class Visit>
LEVAN_INLINE void apply_panel(ByteCells cells, int count, const PanelWeights& panel, Visit visit) {
  for (int x = 0; x < count; x += kPanelCols) {
    for (int row = 0; row < kPanelRows; row += kPassRows) {
      for (int filter = 0; filter < kPanelFilters; filter += kPassFilters) {
        Ints totals[kSums];
        LEVAN_UNROLL
        for (int i = 0; i < kSums; ++i) totals[i] = Ints(0);
        add_panel(cells.data + row * cells.row_stride + x * kChannels, cells.row_stride, panel, panel.data + 4 * filter,
                  totals);
        visit(totals, row, x, filter);
      }
    }
  }
}

void project_patches(ByteCells cells, int count, PanelWeights panel, const float* units, const float* offsets,
                     std::uint8_t* codes) {
  apply_panel(cells, count, panel, [&](const Ints* totals, int row, int x, int filter) {
    float values[kSums * kFloats];
    LEVAN_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const int first = filter + i % kPassVectors * kFloats;
      store(values + i * kFloats, xsimd::to_float(totals[i]) * load(units + first) + load(offsets + first));
    }
    std::uint8_t block[kSums * kFloats];
    to_codes(values, kSums * kFloats, 1, block);
    for (int i = 0; i < kPassRows * kPanelCols; ++i) {
      std::memcpy(codes + (row + i / kPanelCols) * cells.row_stride + (x + i % kPanelCols) * kChannels + filter,
                  block + i * kPassFilters, kPassFilters);
    }
  });
}

int prefilter(ByteCells cells, int count, PanelWeights panel, const std::int32_t* bars, Passed* passed) {
  Passed* next = passed;
  apply_panel(cells, count, panel, [&](const Ints* totals, int row, int x, int filter) {
    constexpr int kGroup = 3 * kPassVectors;  // a bit for each filter at each of three positions
    for (int group = 0; group < kSums; group += kGroup) {
      std::uint64_t bits = 0;
      LEVAN_UNROLL
      for (int i = 0; i < kGroup; ++i) {
        const Ints bar = Ints::load_unaligned(bars + filter + i % kPassVectors * kFloats);
        bits |= lane_bits(totals[group + i] > bar) << i * kFloats;
      }
      for (; bits; bits &= bits - 1) {
        const int bit = lowest_bit(bits), position = group / kPassVectors + bit / kPassFilters;
        *next = {x + position % kPanelCols, std::int16_t(row + position / kPanelCols),
                 std::int16_t(filter + bit % kPassFilters)};
        next += next->x < count;
      }
    }
  });
  return int(next - passed);
}

int dot(ByteCells cells, const std::int8_t* weights, int rows, int cols) {
  constexpr int kStep = 2 * kChannels, kVectors = kStep / kVectorBytes;
  Ints total(0);
  for (int y = 0; y < rows; ++y, cells.data += cells.row_stride) {
    Ints sums[kVectors];  // each row has its chain, so that it need not wait for the one before
    for (Ints& sum : sums) sum = Ints(0);
    for (int at = 0; at < cols * kChannels; at += kStep, weights += kStep) {
      LEVAN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int offset = v * kVectorBytes;
        sums[v] = dot_bytes(sums[v], load_bytes(cells.data + at + offset), load_bytes(weights + offset));
      }
    }
    for (const Ints sum : sums) total += sum;
  }
  return xsimd::reduce_add(total);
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
      scores[y * kSparseCols + x] += unit * best;
    }
  }
}

}  // namespace

const ByteKernels byte_kernels_table = {encode,    gather, project_cells, project_patches,
                                        prefilter, dot,    correlate,     add_best};

}  // namespace levan::LEVAN_TARGET
