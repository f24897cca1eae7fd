#include "detect/cascade/bytes.hpp"

#include <cmath>
#include <numeric>

namespace levan {

ByteMap::ByteMap(FeatureMap shape, Arena& arena)
    : codes_(arena.take<std::uint8_t>(shape.size())), rows_(shape.rows), cols_(shape.cols) {}

ByteCells ByteMap::cells(Rect area, std::vector<std::uint8_t>& spare) const {
  const std::ptrdiff_t stride = std::ptrdiff_t(cols_) * kChannels;
  if (area.top >= 0 && area.left >= 0 && area.bottom <= rows_ && area.right <= cols_) {
    return {codes_ + area.top * stride + area.left * kChannels, stride};
  }
  const std::ptrdiff_t row_bytes = (area.right - area.left) * kChannels;
  spare.resize(std::max<std::size_t>(spare.size(), row_bytes * (area.bottom - area.top) + 64));
  std::uint8_t* copy = spare.data() + (64 - reinterpret_cast<std::uintptr_t>(spare.data()) % 64);
  byte_kernels().gather({codes_, stride}, {0, 0, rows_, cols_}, area, copy);
  return {copy, row_bytes};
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
