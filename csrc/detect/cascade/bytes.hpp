// Feature maps and filters in bytes.
#pragma once
#include <cstdint>
#include <vector>

#include "detect/cascade/byte_kernels.hpp"
#include "detect/rect.hpp"
#include "features/byte_pyramid.hpp"

namespace levan {

struct Position {
  int y, x;
};
inline Rect one_cell(Position at) { return {at.y, at.x, at.y + 1, at.x + 1}; }
inline std::array<Position, 4> beside(Position at) {
  return {{{at.y - 1, at.x}, {at.y, at.x - 1}, {at.y, at.x + 1}, {at.y + 1, at.x}}};
}

// Sets the cells from `first` up to `end` to these codes.
void fill_cells(std::uint8_t* first, std::uint8_t* end, const std::uint8_t* codes);

// A HOG level as codes. Cells beyond its edges read as kOutsideCell does.
class ByteMap {
 public:
  ByteMap() = default;
  // Room for a level of this shape.
  ByteMap(FeatureMap shape, Arena& arena);

  int rows() const { return rows_; }
  int cols() const { return cols_; }
  std::uint8_t* cell(int y, int x) const { return origin_ + y * row_stride_ + x * kChannels; }
  CodeRows code_rows() const { return {origin_, row_stride_}; }

  void encode(FeatureMap features) const;
  void decode(int y, int x, float* features) const;
  // Must follow the writing of the level's codes.
  void fill_border() const;

  // The cells of `area`. If any lie beyond the map's border, all are copied to `spare`.
  ByteCells cells(Rect area, std::vector<std::uint8_t>& spare) const {
    const bool is_stored = area.top >= -border_ && area.left >= -border_ && area.bottom <= rows_ + border_ &&
                           area.right <= cols_ + border_;
    return is_stored ? ByteCells{cell(area.top, area.left), row_stride_} : copy(area, spare);
  }

  // The greatest code of a channel, and what one step of its codes stands for.
  static int largest_code(int channel) {
    return channel < kOrientationChannels ? kLargestOrientationCode : kLargestCode;
  }
  static float step(int channel) { return channel == kChannels - 1 ? 1.f / kLargestCode : 1 / kCodeScale; }

 private:
  ByteCells copy(Rect area, std::vector<std::uint8_t>& spare) const;

  int rows_ = 0, cols_ = 0;
  int border_ = 0;  // cells; that after a row is also that before the next
  std::ptrdiff_t row_stride_ = 0;
  std::uint8_t* origin_ = nullptr;
};

// A filter whose weights are whole multiples of `unit`, with rows of an even number of cells.
struct ByteFilter {
  const std::int8_t* weights;
  int rows, cols;
  float unit;

  int row_cells() const { return (cols + 1) / 2 * 2; }
  // With its top left corner on each of `count` cells of one map.
  void respond(const std::uint8_t* const* corners, int count, std::ptrdiff_t row_stride, float* responses) const {
    byte_kernels().dot(corners, count, row_stride, weights, rows, cols, unit, responses);
  }
  // The response where all codes are the same.
  float response_to(int code) const;
};

// Rounds (rows, cols, kChannels) weights to multiples of `least_unit`, or of more if bytes cannot hold those.
ByteFilter round_filter(FeatureMap filter, float least_unit, Arena& arena);

// The least and the greatest that a sum of weights times codes can be.
struct SumRange {
  float least = 0, most = 0, rounding = 0;

  void add(float weight, int largest_code) {
    (weight < 0 ? least : most) += weight * float(largest_code);
    rounding += 0.5f * float(largest_code);
  }
  // The least unit to which the weights can be rounded for the sum to fit 16 bits.
  float least_unit() const { return std::max(-least, most) / (kLargestPairSum - rounding); }
};

}  // namespace levan
