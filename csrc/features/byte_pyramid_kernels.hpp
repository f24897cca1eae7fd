// The steps of the pyramid in 16-bit fixed point, each on a band of rows. Every target gives the same histograms.
#pragma once
#include <cstddef>
#include <cstdint>

#include "features/hog_kernels.hpp"

namespace levan {

constexpr float kCodeScale = 158;  // a feature's code is the feature times this, rounded
constexpr int kLargestCode = 127, kLargestOrientationCode = 63;
static_assert(0.4f * kCodeScale < kLargestOrientationCode + 0.5f && 3 * 0.2357f * kCodeScale < kLargestCode,
              "orientations are at most 0.4, and textures 3 * 0.2357");

constexpr int kPixelBits = 7, kMagnitudeBits = 6;  // after the binary point
static_assert(255 << kPixelBits <= INT16_MAX && 361 << kMagnitudeBits <= INT16_MAX);

constexpr int kWidestVector = 32;  // shorts
constexpr int kLargestByteCell = 8;

// One output of a resize that at most halves: input[first], plus each weight / 32768 times how far one of the next two
// inputs lies above that. In this form a flat region stays exactly flat, where HOG would magnify any noise.
struct ThreeTaps {
  int first;
  std::int16_t weights[2];
};

// One colour plane of a band of `band_rows` output rows. Rows may be read and written to the end of a widest vector.
template <class Sample>
struct ShortBand {
  const Sample* input;
  std::ptrdiff_t input_stride;
  int input_rows, input_cols;
  const ThreeTaps *vertical, *horizontal;  // for each row of the band, and for each column up to a multiple of 8
  std::int16_t* output;
  std::ptrdiff_t output_stride;
  int output_rows, output_cols;  // a whole band is written, with arbitrary values past these
  std::int16_t* scratch;         // (input_cols + 2 * kWidestVector, band_rows)
};

// A row's gradients. Both arrays start with pixel 0, and kWidestVector zeros lie before them.
struct ShortGradients {
  std::int16_t *magnitudes, *bins;
};

// The rows of pixels between the centres of two rows of cells.
struct VotingBand {
  int cell_size;  // 2, 4 or 8
  ShortGradients rows[kLargestByteCell];
  int cells;
  // Both are (bin, stride), from pixel -cell_size / 2 on. `carry` holds each column's votes for the upper row of cells
  // from the band before, and gets those for the lower row. `columns` is scratch that starts as zeros.
  std::int16_t *carry, *columns;
  std::ptrdiff_t stride;
};

struct BytePyramidKernels {
  int band_rows;
  void (*widen)(const std::uint8_t* input, int cols, std::int16_t* output);
  void (*resize_bytes)(const ShortBand<std::uint8_t>&);
  void (*resize_shorts)(const ShortBand<std::int16_t>&);

  // Of pixels 1 to cols - 2. `row` is red; green, blue and the next row's red each lie `stride` further on.
  void (*gradients)(const std::int16_t* row, std::ptrdiff_t stride, int cols, bool is_resized, ShortGradients output);

  // Ends the upper row of cells, which is `row`.
  void (*close_row)(const VotingBand& band, CellRow above, CellRow row);

  // Writes the (cells - 2, 32) codes of `row`, and arbitrary ones for up to 15 cells more.
  void (*normalise)(CellRow row, CellRow below, int cells, std::uint8_t* codes);
};
LEVAN_KERNELS(BytePyramidKernels, byte_pyramid_kernels)

}  // namespace levan
