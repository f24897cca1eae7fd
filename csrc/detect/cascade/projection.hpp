// A pyramid level projected to 32 bytes a cell, in the directions that say most about components' scores.
#pragma once
#include "detect/cascade/bytes.hpp"
#include "detect/cascade/cascade.hpp"

namespace levan {

// Up to sixteen filters, rounded for ByteKernels, and aligned at their top left corners.
class Panel {
 public:
  // Neighbouring cells of a filter lie `spacing` cells apart. The filters apply to codes less `mean_codes`, which has
  // their shape, or else to codes less kZeroCode.
  Panel(const std::vector<FeatureMap>& filters, int spacing, Arena& arena, const float* mean_codes = nullptr);

  PanelWeights weights;
  // A filter's response is its unit times the kernels' sum, plus its offset.
  float units[kPanelFilters] = {}, offsets[kPanelFilters] = {};
};

// Codes of a level and of cells around it.
struct ProjectedMap {
  std::uint8_t* origin;
  std::ptrdiff_t row_stride;

  std::uint8_t* cell(int y, int x) const { return origin + y * row_stride + x * kChannels; }
  ByteCells from(int y, int x) const { return {cell(y, x), row_stride}; }
};

class Projector {
 public:
  Projector(const Encoders& encoders, Arena& arena);

  struct Projections {
    ProjectedMap cells;    // each of a root cell and the four part cells under it
    ProjectedMap patches;  // each of the 3x3 cells from there on
  };
  // Both maps cover `area`.
  Projections project(const ByteMap& roots, const ByteMap& parts, Rect area, Arena& arena) const;

 private:
  // Writes kPanelRows rows of `count` cells from (y, x) on, and arbitrary ones to the end of a batch.
  static void encode(const std::vector<Panel>& encoder, ByteCells inputs, const ProjectedMap& map, int y, int x,
                     int count);

  std::vector<Panel> cell_encoder_, patch_encoder_;
  std::uint8_t outside_cell_[kChannels];
};

}  // namespace levan
