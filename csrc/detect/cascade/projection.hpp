// Summaries of a pyramid level in 32 bytes a cell, which keep what matters for estimating scores.
#pragma once
#include "detect/cascade/bytes.hpp"

namespace levan {

constexpr int kZeroCode = 64;  // the code of the mean
constexpr int kPatchSide = 3;

// Up to sixteen filters on a projected map, rounded for ByteKernels, and aligned at their top left corners.
class Panel {
 public:
  // Neighbouring cells of a filter lie `spacing` cells apart.
  Panel(const std::vector<FeatureMap>& filters, int spacing, Arena& arena);

  PanelWeights weights;
  // A filter's response to the codes less kZeroCode is unit * sum + offset.
  float units[kPanelFilters] = {}, offsets[kPanelFilters] = {};
};

// A map of codes with a border of cells that lie outside the level.
struct ProjectedMap {
  std::uint8_t* origin;
  std::ptrdiff_t row_stride;

  std::uint8_t* cell(int y, int x) const { return origin + y * row_stride + x * kChannels; }
  ByteCells from(int y, int x) const { return {cell(y, x), row_stride}; }
};

class Projector {
 public:
  // The first encoder is that of ByteKernels::project_cells. The second is 32 filters of 3x3 cells. Both are copied.
  Projector(const float* cell_encoder, const std::vector<FeatureMap>& patch_encoder, Arena& arena);

  struct Projections {
    ProjectedMap cells;    // each of a root cell and the four part cells under it
    ProjectedMap patches;  // each of the 3x3 cells from there on
  };
  Projections project(FeatureMap roots, FeatureMap parts, int border, Arena& arena) const;

 private:
  void encode_patches(const ProjectedMap& cells, int y, int x, int count, const ProjectedMap& patches) const;

  std::vector<float> cell_encoder_;
  std::vector<Panel> patch_encoder_;
};

}  // namespace levan
