// Correlation of feature maps with 6x6 filters, in 16x16 tiles in the frequency domain (overlap-save; for DPMs,
// Dubout & Fleuret, 2012).
//
// Channels c and 16 + c are transformed together as one complex signal Z. A slot holds a frequency k and its negative
// as the 32 numbers Z(k), conj Z(-k), in an order that suits the target; with S those of a tile and F those of a
// filter, the response's spectrum at k is the sum of S conj(F) / 2. Each complex product takes three real ones (Gauss):
// with S = a + bi and conj F = c + di, the real part is (a + b) c - b (c + d) and the imaginary part (a + b) c + a (d -
// c).
//
// Spectra are floats, or 16-bit integers, which multiply up to twice as fast and give rough responses.
#pragma once
#include <cstddef>
#include <cstdint>

#include "detect/deformation.hpp"
#include "features/hog_kernels.hpp"

namespace levan {

constexpr int kBlock = kPartSide;  // larger filters are cut into blocks of this side
constexpr int kTile = 16;
constexpr int kTileOutputs = kTile - kBlock + 1;
constexpr int kSlots = 130;                            // 9 + 9 of columns 0 and 8, then 16 of each column between
constexpr int kSpectrumSize = kSlots * 3 * kChannels;  // (slot, a + b | a | b, channel)
constexpr int kPanelVectors = 3;                       // filters are multiplied this many vectors at a time
constexpr int kTilesAtOnce = 6;                        // and tiles this many
constexpr int kTileBatch = 4 * kTilesAtOnce;

// A tile's spectrum in integers is this many times the true one. A signal's two HOG channels add up to 1.4 at most.
constexpr float kShortScale = 88;
static_assert(1.4f * kTile * kTile * kShortScale < INT16_MAX, "a tile's spectrum must fit 16 bits");
static_assert(kTile == 16 && kSlots == 2 * (kTile / 2 + 1) + (kTile / 2 - 1) * kTile,
              "the transforms are unrolled for 16");

// Where the responses of one tile go: vector v's filters at output (y, x) start at
// data[v * vector_stride + y * row_stride + x * lanes].
struct TileOutput {
  float* data;
  std::ptrdiff_t row_stride, vector_stride;
};

// Up to kPanelVectors vectors of filters. `spectra` is (slot, c | d - c | -(c + d), channel, vectors * lanes), except
// that in integers two neighbouring channels share a lane. Each filter's inverse transform is multiplied by its unit.
template <class Number>
struct FilterPanel {
  const Number* spectra;
  const float* units;
  int vectors;
};

template <class Number>
struct SpectralKernels {
  // `cells` points to each of the tile's 16 x 16 cells.
  void (*transform)(const float* const* cells, Number* spectrum);

  // Correlates up to kTileBatch consecutive spectra with the panel.
  void (*correlate)(const Number* spectra, int tiles, FilterPanel<Number> panel, const TileOutput* outputs,
                    float* scratch);
};

struct FourierKernels : SpectralKernels<float>, SpectralKernels<std::int16_t> {
  int lanes;
  std::size_t scratch_size;
};
LEVAN_KERNELS(FourierKernels, fourier_kernels)

}  // namespace levan
