// Colour images as the feature code reads them.
#pragma once
#include <cstddef>
#include <cstdint>
#include <variant>

#include "features/resize_kernels.hpp"
#include "runtime/arena.hpp"

namespace levan {

// Each row is three padded planes: red, green, blue. A ring holds only the latest `row_mask + 1` rows.
template <class Sample>
struct Planes {
  Sample* data;
  int rows, cols;
  int row_mask = ~0;

  Sample* row(int y, int colour) const { return data + (std::size_t(y & row_mask) * 3 + colour) * padded(cols); }
};

using Image = std::variant<Planes<std::uint8_t>, Planes<double>>;

inline int rows_of(const Image& image) {
  return std::visit([](const auto& planes) { return planes.rows; }, image);
}
inline int cols_of(const Image& image) {
  return std::visit([](const auto& planes) { return planes.cols; }, image);
}

// `pixels` is (rows, cols, 3).
template <class Sample>
Image split_planes(const Sample* pixels, int rows, int cols, Arena& arena) {
  const Planes<Sample> planes{arena.take<Sample>(std::size_t(rows) * 3 * padded(cols)), rows, cols};
  for (int y = 0; y < rows; ++y, pixels += std::size_t(cols) * 3) {
    if constexpr (sizeof(Sample) == 1) {
      resize_kernels().split_row(pixels, cols, planes.row(y, 0), padded(cols));
    } else {
      for (int i = 0; i < 3 * cols; ++i) planes.row(y, i % 3)[i / 3] = pixels[i];
    }
    for (int colour = 0; colour < 3; ++colour) std::fill_n(planes.row(y, colour) + cols, padded(cols) - cols, Sample());
  }
  return planes;
}

}  // namespace levan
