#include "detect/cascade/projection.hpp"

#include <cstring>

namespace levan {
namespace {

void fill(std::uint8_t* first, std::uint8_t* end, const std::uint8_t* codes) {
  std::uint8_t cell[kChannels];
  std::memcpy(cell, codes, kChannels);
  for (; first != end; first += kChannels) std::memcpy(first, cell, kChannels);
}

}  // namespace

Panel::Panel(const std::vector<FeatureMap>& filters, int spacing, Arena& arena) : weights{nullptr, 0, 0, spacing} {
  for (const FeatureMap& filter : filters) {
    weights.rows = std::max(weights.rows, filter.rows), weights.cols = std::max(weights.cols, filter.cols);
  }
  std::int8_t* data = arena.zeros<std::int8_t>(std::size_t(weights.rows) * weights.cols * kChannels * kPanelFilters);
  weights.data = data;
  Scratch scratch;
  for (int lane = 0; lane < int(filters.size()); ++lane) {
    const FeatureMap filter = filters[lane];
    float least_unit = 0;
    for (int y = 0; y < filter.rows; ++y) {
      SumRange halves[2];
      for (int i = 0; i < filter.cols * kChannels; ++i) halves[i / 2 % 2].add(filter.cell(y, 0)[i], kLargestCode);
      least_unit = std::max({least_unit, halves[0].least_unit(), halves[1].least_unit()});
    }
    const ByteFilter rounded = round_filter(filter, least_unit, scratch);
    for (int y = 0; y < filter.rows; ++y) {
      for (int i = 0; i < filter.cols * kChannels; i += 4) {
        std::memcpy(data + (y * weights.cols * kChannels + i) * kPanelFilters + 4 * lane,
                    rounded.weights + y * rounded.row_cells() * kChannels + i, 4);
      }
    }
    units[lane] = rounded.unit, offsets[lane] = -rounded.response_to(kZeroCode);
  }
}

Projector::Projector(const float* cell_encoder, const std::vector<FeatureMap>& patch_encoder, Arena& arena)
    : cell_encoder_(cell_encoder, cell_encoder + (kProjectionInputs + 1) * kChannels) {
  for (auto first = patch_encoder.begin(); first != patch_encoder.end(); first += kPanelFilters) {
    for (float& offset : patch_encoder_.emplace_back(std::vector(first, first + kPanelFilters), 1, arena).offsets) {
      offset += kZeroCode;
    }
  }
}

Projector::Projections Projector::project(FeatureMap roots, FeatureMap parts, int border, Arena& arena) const {
  const ByteKernels& kernels = byte_kernels();
  const std::ptrdiff_t stride = std::ptrdiff_t(roots.cols + 2 * border + kPanelCols) * kChannels;
  const std::ptrdiff_t size = stride * (roots.rows + 2 * border + kPanelRows),
                       before_origin = border * (stride + kChannels);
  const ProjectedMap cells{arena.take<std::uint8_t>(size) + before_origin, stride},
      patches{arena.take<std::uint8_t>(size) + before_origin, stride};

  float outside[2 * kChannels] = {};
  outside[kChannels - 1] = outside[2 * kChannels - 1] = 1;
  std::uint8_t* first = cells.origin - before_origin;
  kernels.project_cells(outside, outside, outside, 1, cell_encoder_.data(), first);
  fill(first, first + size, first);
  encode_patches(cells, -border, -border, 1, patches);
  fill(patches.origin - before_origin, patches.origin - before_origin + size, patches.origin - before_origin);

  // A part level has at least twice the cells and one more, as each level lacks its outer ring.
  for (int y = 0; y < roots.rows; ++y) {
    kernels.project_cells(roots.cell(y, 0), parts.cell(2 * y + 1, 1), parts.cell(2 * y + 2, 1), roots.cols,
                          cell_encoder_.data(), cells.cell(y, 0));
  }
  for (int y = 1 - kPatchSide; y < roots.rows; y += kPanelRows) {
    encode_patches(cells, y, 1 - kPatchSide, roots.cols + kPatchSide - 1, patches);
  }
  return {cells, patches};
}

void Projector::encode_patches(const ProjectedMap& cells, int y, int x, int count, const ProjectedMap& patches) const {
  std::uint8_t* codes = patches.cell(y, x);
  for (const Panel& panel : patch_encoder_) {
    byte_kernels().project_patches(cells.from(y, x), count, panel.weights, panel.units, panel.offsets, codes);
    codes += kPanelFilters;
  }
}

}  // namespace levan
