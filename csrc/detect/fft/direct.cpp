#include "detect/fft/direct.hpp"

#include "detect/fft/bank.hpp"

namespace levan {
namespace {

// The rough response of a block is off by the sum of some 8,000 roundings, whose standard deviation is about 0.0002 of
// the block's norm. With equal weights the roundings agree, and it is up to five times that.
constexpr float kRelativeMargin = 0.01f;

}  // namespace

DirectFilter::DirectFilter(FeatureMap filter, Arena& arena)
    : filter_{arena.take<float>(filter.size()), filter.rows, filter.cols} {
  std::copy_n(filter.data, filter.size(), filter_.data);
  for (const FilterBlock& block : split_filter(filter_)) {
    const Rect cells = cells_of(block);
    const float* first = filter_.cell(cells.top, cells.left);
    const int stride = filter.cols * kChannels, length = width(cells) * kChannels;
    const float squared_norm = map_kernels().dot(first, stride, first, stride, height(cells), length);
    error_margin_ += kRelativeMargin * std::sqrt(squared_norm);
  }
}

float DirectFilter::response(FeatureMap features, int top, int left) const {
  const Rect all{0, 0, filter_.rows, filter_.cols};
  const Rect inside = intersection(all, shifted({0, 0, features.rows, features.cols}, -top, -left));
  const int rows = height(inside), cols = width(inside);
  float sum = 0;
  if (!is_empty(inside)) {
    sum = map_kernels().dot(features.cell(top + inside.top, left + inside.left), features.cols * kChannels,
                            filter_.cell(inside.top, inside.left), filter_.cols * kChannels, rows, cols * kChannels);
  }
  if (rows == filter_.rows && cols == filter_.cols) return sum;
  for (int y = 0; y < filter_.rows; ++y) {
    for (int x = 0; x < filter_.cols; ++x) sum += contains(inside, y, x) ? 0 : filter_.cell(y, x)[kChannels - 1];
  }
  return sum;
}

}  // namespace levan
