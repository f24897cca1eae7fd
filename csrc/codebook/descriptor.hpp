// The descriptor of a square patch: HOG, local binary patterns and a colour histogram, in bytes from 0 to 127.
//
// The image is shrunk until the patch is 64 pixels wide, so all patches of one size share that work.
#pragma once
#include <cstdint>

#include "features/image.hpp"

namespace levan {

constexpr int kPatchCells = 8, kCellPixels = 8, kPatchPixels = kPatchCells * kCellPixels;
constexpr int kHogLength = 2048, kPatterns = 256, kColourBins = 32;
constexpr int kDescriptorLength = kHogLength + kPatterns + 3 * kColourBins;

// The image at one size, cut to whole cells about its centre.
class PatchGrid {
 public:
  // The number of cells along `length` pixels, for patches `side` pixels wide. `side` is at least kPatchPixels.
  static int cells(int length, double side);

  // At least one patch must fit.
  PatchGrid(const Image& image, double side, Arena& arena);

  // The patch whose top left cell is this one.
  void describe(int row, int col, std::uint8_t* descriptor) const;

 private:
  Planes<std::uint8_t> shrink(const Image& image, double side, Arena& arena) const;
  void count_cells(const Planes<std::uint8_t>& image, Arena& arena);

  int rows_, cols_;
  std::uint8_t* hog_;      // (rows, cols, 32)
  std::uint16_t* counts_;  // (rows + 1, cols + 1, bins): sums over the cells above and to the left, modulo 2^16
};

}  // namespace levan
