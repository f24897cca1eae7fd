// Steps of the cascade, on cells of 32 bytes from 0 to 127 and on weights of signed bytes.
//
// Most targets add up products in 16 bits, two channels to a sum. The limits stated here keep those sums from
// overflowing, so that every target gives the same integers.
#pragma once
#include <cstddef>
#include <cstdint>

#include "detect/deformation.hpp"
#include "features/byte_pyramid_kernels.hpp"

namespace levan {

constexpr int kLargestPairSum = INT16_MAX;
constexpr float kSquareScale = 48;  // of the code of a cell's squared length

constexpr int kPanelFilters = 16;
constexpr int kPanelRows = 2, kPanelCols = 6;  // positions are filtered in batches of this size

constexpr int kSparseRows = 3, kSparseCols = 4;  // root positions that are scored together
constexpr int kResponseStride = 32;  // floats to a column of responses, of which kernels write whole vectors
static_assert(2 * (kSparseRows - 1) + 2 * kMaxShift + 1 <= 14, "the most rows that correlate takes");

// Cell (y, x) starts at data[y * row_stride + x * kChannels].
struct ByteCells {
  const std::uint8_t* data;
  std::ptrdiff_t row_stride;
};

// Sixteen filters of one size, whose neighbouring cells lie `spacing` cells apart. `data` is (rows, cols, kChannels /
// 4, filter, 4). Over a row of a filter, the sum of channels 4n and 4n + 1 must fit 16 bits, and so must that of the
// others.
struct PanelWeights {
  const std::int8_t* data;
  int rows, cols, spacing;
};

// The moves along one axis that a part can afford, from `first` cells past its resting place on.
struct Moves {
  int first, count;
  float gains[2 * kMaxShift + 1];  // in the unit of the part's filter
};

struct Passed {
  int position, filter;
};

struct ByteKernels {
  // Each feature times kCodeScale, rounded, and at most kLargestCode.
  void (*encode)(const float* features, std::size_t count, std::uint8_t* codes);

  // The inputs of projection, from `count` cells of a root level and the two rows of part cells that each one covers:
  // the root cell, and the mean part cell. The latter's squared length takes the root cell's truncation channel.
  void (*pool)(const std::uint8_t* roots, const std::uint8_t* upper, const std::uint8_t* lower, int count,
               std::uint8_t* root_inputs, std::uint8_t* part_inputs);

  // Writes each filter's response times its unit, plus its offset, as a code. `codes` has the layout of `cells`, and
  // gets kPanelRows rows of `count` positions, rounded up to a whole batch.
  void (*project)(ByteCells cells, int count, PanelWeights panel, const float* units, const float* offsets,
                  std::uint8_t* codes);

  // The filters' sums on two rows of a chequerboard: upper[i * kPanelFilters + filter] at cell (0, 2i), and likewise
  // `lower` at cell (1, 2i + 1). There are `count` positions in each, rounded up to a whole batch.
  void (*estimate)(ByteCells cells, int count, PanelWeights panel, std::int32_t* upper, std::int32_t* lower);

  // Lists the sums in such a row that are above their bar, and lie less than their tolerance below positions i and
  // i + 1 of the rows above and below. It reads up to 3 positions more than `count`, and may list those.
  int (*find_peaks)(const std::int32_t* above, const std::int32_t* row, const std::int32_t* below, int count,
                    const std::int32_t* bars, const std::int32_t* tolerances, Passed* passed);

  // The responses, times `unit`, of a (rows, cols, kChannels) filter with its top left corner on each of `count` cells.
  // An odd row is read on into one more cell, and must be followed by a cell of zero weights.
  void (*dot)(const std::uint8_t* const* corners, int count, std::ptrdiff_t row_stride, const std::int8_t* weights,
              int rows, int cols, float unit, float* responses);

  // The responses of a (6, 6, kChannels) filter at up to 14 rows of positions, as responses[x * kResponseStride + y].
  // The sum of each two neighbouring channels over the filter must fit 16 bits.
  void (*correlate)(ByteCells cells, const std::int8_t* weights, int rows, int cols, float* responses);

  // Adds to scores[y * cols + x] `unit` times the best of the responses from (2y, 2x) on, each with its moves'
  // gains.
  void (*add_best)(const float* responses, const Moves& down, const Moves& across, int rows, int cols, float unit,
                   float* scores);
};
LEVAN_KERNELS(ByteKernels, byte_kernels)

}  // namespace levan
