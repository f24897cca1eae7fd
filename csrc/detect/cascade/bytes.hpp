// Feature maps and filters in bytes.
#pragma once
#include <cstdint>
#include <vector>

#include "detect/cascade/byte_kernels.hpp"
#include "features/hog.hpp"

namespace levan {

// A HOG level as codes. Cells beyond its edges read as kOutsideCell does.
class ByteMap {
 public:
  ByteMap() = default;
  // Room for a level of this shape.
  ByteMap(FeatureMap shape, Arena& arena);

  void encode(const float* features) {
    byte_kernels().encode(features, std::size_t(rows_) * cols_ * kChannels, codes_);
  }

  // The cells of `area`. If any lie outside the map, all are copied to `spare`.
  ByteCells cells(Rect area, std::vector<std::uint8_t>& spare) const;

  // The greatest code of a channel, and what one step of its codes stands for.
  static int largest_code(int channel) { return channel < kBins + kBins / 2 ? kLargestCode / 2 : kLargestCode; }
  static float step(int channel) { return channel == kChannels - 1 ? 1.f / kLargestCode : 1 / kCodeScale; }

 private:
  std::uint8_t* codes_ = nullptr;
  int rows_ = 0, cols_ = 0;
};

// A filter whose weights are whole multiples of `unit`, with rows of an even number of cells.
struct ByteFilter {
  const std::int8_t* weights;
  int rows, cols;
  float unit;

  int row_cells() const { return (cols + 1) / 2 * 2; }
  float response(ByteCells cells) const { return unit * float(byte_kernels().dot(cells, weights, rows, cols)); }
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
