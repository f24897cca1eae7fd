#include "detect/cascade/bytes.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

namespace levan {
namespace {

// Most windows of a small level hang over its edge, and a stored border spares copying them. A large one needs none.
constexpr int kBorder = 16, kLargestWithBorder = 512;

constexpr std::uint8_t kOutsideCodes[kChannels] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                   0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, kLargestCode};

}  // namespace

void fill_cells(std::uint8_t* first, std::uint8_t* end, const std::uint8_t* codes) {
  std::uint8_t cell[kChannels];
  std::memcpy(cell, codes, kChannels);
  for (; first != end; first += kChannels) std::memcpy(first, cell, kChannels);
}

ByteMap::ByteMap(FeatureMap shape, Arena& arena)
    : rows_(shape.rows),
      cols_(shape.cols),
      border_(std::max(rows_, cols_) <= kLargestWithBorder ? kBorder : 0),
      row_stride_(std::ptrdiff_t(cols_ + border_) * kChannels) {
  const std::ptrdiff_t before_origin = border_ * (row_stride_ + kChannels);
  origin_ = arena.take<std::uint8_t>(before_origin + (rows_ + border_) * row_stride_ + kSpareCodes) + before_origin;
}

void ByteMap::encode(FeatureMap features) const {
  for (int y = 0; y < rows_; ++y)
    byte_kernels().encode(features.cell(y, 0), std::size_t(cols_) * kChannels, cell(y, 0));
}

void ByteMap::decode(int y, int x, float* features) const {
  std::transform(cell(y, x), cell(y, x + 1), features, [](int code) { return float(code) * (1 / kCodeScale); });
}

void ByteMap::fill_border() const {
  std::uint8_t* next = cell(-border_, -border_);
  for (int y = 0; y < rows_; next = cell(y++, cols_)) fill_cells(next, cell(y, 0), kOutsideCodes);
  fill_cells(next, cell(rows_ + border_, 0), kOutsideCodes);
}

ByteCells ByteMap::copy(Rect area, std::vector<std::uint8_t>& spare) const {
  const std::ptrdiff_t row_bytes = width(area) * kChannels, size = row_bytes * height(area);
  spare.resize(std::max<std::size_t>(spare.size(), size));
  fill_cells(spare.data(), spare.data() + size, kOutsideCodes);
  const Rect inside = intersection(area, {0, 0, rows_, cols_});
  for (int y = inside.top; !is_empty(inside) && y < inside.bottom; ++y) {
    std::uint8_t* row = spare.data() + (y - area.top) * row_bytes + (inside.left - area.left) * kChannels;
    std::copy(cell(y, inside.left), cell(y, inside.right), row);
  }
  return {spare.data(), row_bytes};
}

float ByteFilter::response_to(int code) const {
  return unit * float(code) * float(std::accumulate(weights, weights + rows * row_cells() * kChannels, 0));
}

ByteFilter round_filter(FeatureMap filter, float least_unit, Arena& arena) {
  ByteFilter rounded{nullptr, filter.rows, filter.cols, std::max(least_unit, 1e-30f)};
  for (std::size_t i = 0; i < filter.size(); ++i) {
    rounded.unit = std::max(rounded.unit, std::abs(filter.data[i]) / kLargestCode);
  }
  std::int8_t* weights = arena.zeros<std::int8_t>(std::size_t(filter.rows) * rounded.row_cells() * kChannels);
  rounded.weights = weights;
  for (int y = 0; y < filter.rows; ++y, weights += rounded.row_cells() * kChannels) {
    const float* row = filter.cell(y, 0);
    for (int i = 0; i < filter.cols * kChannels; ++i) {
      weights[i] = std::int8_t(int(row[i] / rounded.unit + 128.5f) - 128);
    }
  }
  return rounded;
}

}  // namespace levan
