// From rows of histograms to normalised features, for the kernels of both pyramids. For *.simd.cpp files alone.
#pragma once
#include "features/hog_kernels.hpp"
#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {

// Fills a row of cells from histogram(bin, x), which gives a vector of cells from x on.
template <class Histogram>
LEVAN_INLINE void fill_cell_row(int cells, CellRow above, CellRow row, Histogram histogram) {
  for (int x = 0; x < cells; x += kFloats) {
    Floats energy(0.f);
    for (int bin = 0; bin < kBins / 2; ++bin) {
      const Floats one = histogram(bin, x), opposite = histogram(bin + kBins / 2, x);
      store(row.bins + bin * row.stride + x, one);
      store(row.bins + (bin + kBins / 2) * row.stride + x, opposite);
      energy = xsimd::fma(one + opposite, one + opposite, energy);
    }
    store(row.energies + x, energy);
  }
  for (int x = 0; x < cells; x += kFloats) {
    const Floats block =
        load(above.energies + x) + load(above.energies + x + 1) + load(row.energies + x) + load(row.energies + x + 1);
    store(row.norms + x, 1.f / xsimd::sqrt(block + 1e-4f));
  }
}

// The features, times `scale`, of a vector of cells from x + 1 on: one vector for each channel.
LEVAN_INLINE void normalise_cells(CellRow row, CellRow below, int x, float scale, Floats* channels) {
  // Down-right, up-right, down-left, up-left. Halving the norms and the clip of 0.2 halves the sums.
  const float half = 0.5f * scale;
  const Floats norms[4] = {load(below.norms + x + 1) * half, load(row.norms + x + 1) * half,
                           load(below.norms + x) * half, load(row.norms + x) * half};
  Floats textures[4] = {0.f, 0.f, 0.f, 0.f};
  const auto clipped_sum = [&](Floats value, bool adds_texture) {
    Floats clipped[4];
    LEVAN_UNROLL
    for (int i = 0; i < 4; ++i) {
      clipped[i] = xsimd::min(value * norms[i], Floats(0.2f * half));
      if (adds_texture) textures[i] += clipped[i];
    }
    return (clipped[0] + clipped[1]) + (clipped[2] + clipped[3]);
  };
  for (int bin = 0; bin < kBins / 2; ++bin) {
    const Floats one = load(row.bins + bin * row.stride + x + 1);
    const Floats opposite = load(row.bins + (bin + kBins / 2) * row.stride + x + 1);
    channels[bin] = clipped_sum(one, true);
    channels[bin + kBins / 2] = clipped_sum(opposite, true);
    channels[bin + kBins] = clipped_sum(one + opposite, false);
  }
  for (int i = 0; i < 4; ++i) channels[kOrientationChannels + i] = textures[i] * (2 * 0.2357f);
  channels[kChannels - 1] = 0.f;
}

}  // namespace levan::LEVAN_TARGET
