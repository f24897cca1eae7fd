#include "detect/cascade/projection.hpp"

#include <cstring>

namespace levan {
namespace {

static_assert(kChannels % kPanelFilters == 0);

// The least unit to which a filter can be rounded for PanelWeights' sums to fit 16 bits.
float least_unit(FeatureMap filter) {
  float unit = 0;
  for (int y = 0; y < filter.rows; ++y) {
    SumRange halves[2];
    for (int i = 0; i < filter.cols * kChannels; ++i) halves[i / 2 % 2].add(filter.cell(y, 0)[i], kLargestCode);
    unit = std::max({unit, halves[0].least_unit(), halves[1].least_unit()});
  }
  return unit;
}

// Panels whose responses are codes.
std::vector<Panel> as_encoder(const std::vector<FeatureMap>& filters, int spacing, const float* mean_codes,
                              Arena& arena) {
  std::vector<Panel> panels;
  for (auto first = filters.begin(); first != filters.end(); first += kPanelFilters) {
    panels.emplace_back(std::vector(first, first + kPanelFilters), spacing, arena, mean_codes);
    for (float& offset : panels.back().offsets) offset += kZeroCode;
  }
  return panels;
}

}  // namespace

Panel::Panel(const std::vector<FeatureMap>& filters, int spacing, Arena& arena, const float* mean_codes)
    : weights{nullptr, 0, 0, spacing} {
  for (const FeatureMap& filter : filters) {
    weights.rows = std::max(weights.rows, filter.rows), weights.cols = std::max(weights.cols, filter.cols);
  }
  std::int8_t* data = arena.zeros<std::int8_t>(std::size_t(weights.rows) * weights.cols * kChannels * kPanelFilters);
  weights.data = data;
  Scratch scratch;
  for (int lane = 0; lane < int(filters.size()); ++lane) {
    const FeatureMap filter = filters[lane];
    const ByteFilter rounded = round_filter(filter, least_unit(filter), scratch);
    double sum_at_mean = 0;
    for (int y = 0; y < filter.rows; ++y) {
      for (int i = 0; i < filter.cols * kChannels; ++i) {
        const std::int8_t weight = rounded.weights[y * rounded.row_cells() * kChannels + i];
        const int at = y * weights.cols * kChannels + i, quad = at / 4;
        data[(quad * kPanelFilters + lane) * 4 + at % 4] = weight;
        sum_at_mean += weight * (mean_codes ? mean_codes[at] : kZeroCode);
      }
    }
    units[lane] = rounded.unit, offsets[lane] = float(-rounded.unit * sum_at_mean);
  }
}

Projector::Projector(const Encoders& encoders, Arena& arena)
    : patch_encoder_(as_encoder(encoders.patches, 1, nullptr, arena)) {
  // The root cell's truncation channel holds the mean part cell's squared length. The latter's is 0 inside the level.
  constexpr int kSquare = kChannels - 1, kTruncation = kProjectionInputs - 1;
  const auto step = [](int input) { return input == kSquare ? 1 / kSquareScale : 1 / kCodeScale; };
  float weights[kChannels][kProjectionInputs], mean_codes[kProjectionInputs];
  std::vector<FeatureMap> filters;
  for (int channel = 0; channel < kChannels; ++channel) {
    float outside = kZeroCode;
    for (int input = 0; input < kProjectionInputs; ++input) {
      const float weight = encoders.cells[input * kChannels + channel];
      weights[channel][input] = input == kTruncation ? 0 : weight * step(input);
      outside += weight * ((input == kSquare || input == kTruncation) - encoders.mean[input]);
      mean_codes[input] = encoders.mean[input] / step(input);
    }
    outside_cell_[channel] = std::uint8_t(std::clamp(outside + 0.5f, 0.f, float(kLargestCode)));
    filters.push_back({weights[channel], 2, 1});
  }
  cell_encoder_ = as_encoder(filters, kPanelRows, mean_codes, arena);
  for (int channel = 0; channel < kChannels; ++channel) {
    const float truncation_weight = encoders.cells[kTruncation * kChannels + channel];
    cell_encoder_[channel / kPanelFilters].offsets[channel % kPanelFilters] -=
        truncation_weight * encoders.mean[kTruncation];
  }
}

Projector::Projections Projector::project(const ByteMap& roots, const ByteMap& parts, Rect area, Arena& arena) const {
  const int rows = roots.rows(), cols = roots.cols();
  area = covering(area, grown({0, 0, rows, cols}, kPatchSide));
  area.bottom += kPanelRows, area.right += 2 * kPanelCols;  // kernels work in whole batches
  const std::ptrdiff_t stride = std::ptrdiff_t(width(area)) * kChannels, size = stride * height(area);
  const auto make_map = [&] {
    return ProjectedMap{arena.take<std::uint8_t>(size) - area.top * stride - area.left * kChannels, stride};
  };
  const auto fill_around = [&](const ProjectedMap& map, Rect inner, const std::uint8_t* codes) {
    std::uint8_t *next = map.cell(area.top, area.left), *end = next + size;
    for (int y = inner.top; y < inner.bottom; next = map.cell(y++, inner.right))
      fill_cells(next, map.cell(y, inner.left), codes);
    fill_cells(next, end, codes);
  };
  const ProjectedMap cells = make_map(), patches = make_map();

  // The inputs of kPanelRows rows of cells: those rows of root cells, and then those of mean part cells.
  const ProjectedMap inputs{arena.zeros<std::uint8_t>(2 * kPanelRows * stride), stride};
  for (int top = 0; top < rows; top += kPanelRows) {
    for (int y = top; y < std::min(top + kPanelRows, rows); ++y) {
      // A part level has at least twice the cells and one more, as each level lacks its outer ring.
      byte_kernels().pool(roots.cell(y, 0), parts.cell(2 * y + 1, 1), parts.cell(2 * y + 2, 1), cols,
                          inputs.cell(y - top, 0), inputs.cell(kPanelRows + y - top, 0));
    }
    encode(cell_encoder_, inputs.from(0, 0), cells, top, 0, cols);
  }
  fill_around(cells, {0, 0, rows, cols}, outside_cell_);

  const Rect touching{1 - kPatchSide, 1 - kPatchSide, rows, cols};
  for (int y = touching.top; y < rows; y += kPanelRows) {
    encode(patch_encoder_, cells.from(y, touching.left), patches, y, touching.left, width(touching));
  }
  encode(patch_encoder_, cells.from(rows, 0), patches, rows, 0, 1);  // a patch that is all outside
  std::uint8_t outside_patch[kChannels];
  std::memcpy(outside_patch, patches.cell(rows, 0), kChannels);
  fill_around(patches, touching, outside_patch);
  return {cells, patches};
}

void Projector::encode(const std::vector<Panel>& encoder, ByteCells inputs, const ProjectedMap& map, int y, int x,
                       int count) {
  std::uint8_t* codes = map.cell(y, x);
  for (const Panel& panel : encoder) {
    byte_kernels().project(inputs, count, panel.weights, panel.units, panel.offsets, codes);
    codes += kPanelFilters;
  }
}

}  // namespace levan
