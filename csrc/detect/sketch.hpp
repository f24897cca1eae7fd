// Summaries of a pyramid level in 32 bytes a cell, which keep what matters for estimating scores.
#pragma once
#include "detect/bytes.hpp"

namespace levan {

constexpr int kSketchZero = 64;  // the code of the mean
constexpr int kPatchSide = 3;

// Up to sixteen filters on a sketch, rounded for ByteKernels, and aligned at their top left corners.
class Panel {
 public:
  // Neighbouring cells of a filter lie `spacing` cells apart.
  Panel(const std::vector<FeatureMap>& filters, int spacing, Arena& arena);

  ScreenPanel weights;
  // A filter's response to the codes less kSketchZero is unit * sum + offset.
  float units[kScreenFilters] = {}, offsets[kScreenFilters] = {};
};

// A map of codes with a border of cells that lie outside the level.
struct Sketch {
  std::uint8_t* origin;
  std::ptrdiff_t row_stride;

  std::uint8_t* cell(int y, int x) const { return origin + y * row_stride + x * kChannels; }
  ByteCells from(int y, int x) const { return {cell(y, x), row_stride}; }
};

class Sketcher {
 public:
  // The first encoder is that of ByteKernels::sketch. The second is 32 filters of 3x3 cells. Both are copied.
  Sketcher(const float* cell_encoder, const std::vector<FeatureMap>& patch_encoder, Arena& arena);

  struct Sketches {
    Sketch cells;    // each of a root cell and the four part cells under it
    Sketch patches;  // each of the 3x3 cells from there on
  };
  Sketches draw(FeatureMap roots, FeatureMap parts, int border, Arena& arena) const;

 private:
  void encode_patches(const Sketch& cells, int y, int x, int count, const Sketch& patches) const;

  std::vector<float> cell_encoder_;
  std::vector<Panel> patch_encoder_;
};

}  // namespace levan
