// Colour images as the feature code reads them.
#pragma once
#include <cstddef>
#include <cstdint>
#include <variant>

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
    Sample *red = planes.row(y, 0), *green = planes.row(y, 1), *blue = planes.row(y, 2);
    for (int x = 0; x < cols; ++x) {
      red[x] = pixels[3 * x];
      green[x] = pixels[3 * x + 1];
      blue[x] = pixels[3 * x + 2];
    }
    for (Sample* plane : {red, green, blue}) std::fill(plane + cols, plane + padded(cols), Sample());
  }
  return planes;
}

}  // namespace levan
