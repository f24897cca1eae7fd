#include "detect/windows/pooling.hpp"

#include <array>
#include <cmath>

namespace levan {
namespace {

// The integral, up to this distance past a cell's centre, of the triangle that interpolates the cell.
double triangle_integral(double distance) {
  const double tail = std::max(1 - std::abs(distance), 0.0);
  return distance < 0 ? tail * tail / 2 : 1 - tail * tail / 2;
}

}  // namespace

void add_bin_taps(double start, double end, int bin, int cells, int first_row, std::vector<Tap>& taps) {
  const double length = (end - start) / kInnerBins;
  if (!(length > 0 && std::isfinite(length))) return;
  const double from = std::clamp(start + (bin - 1) * length, 0.0, double(cells));
  const double to = std::clamp(start + bin * length, 0.0, double(cells));
  for (int cell = std::max(int(from - 0.5), 0); cell < cells && cell - 0.5 < to; ++cell) {
    const double centre = cell + 0.5;
    const double weight = (triangle_integral(to - centre) - triangle_integral(from - centre)) / length;
    if (weight > 0) taps.push_back({first_row + cell, float(weight)});
  }
}

void pool_windows(const ChannelMap& map, const std::vector<Box>& windows, float* features) {
  std::array<std::vector<Tap>, kSideBins> down, across;
  std::vector<Tap> taps;
  for (const Box& window : windows) {
    for (int bin = 0; bin < kSideBins; ++bin) {
      down[bin].clear(), across[bin].clear();
      add_bin_taps(window.y1, window.y2, bin, map.rows, 0, down[bin]);
      add_bin_taps(window.x1, window.x2, bin, map.cols, 0, across[bin]);
    }
    for (const auto& rows : down) {
      for (const auto& cols : across) {
        taps.resize(rows.size() * cols.size());
        Tap* tap = taps.data();
        for (const Tap& y : rows) {
          for (const Tap& x : cols) *tap++ = {y.row * map.cols + x.row, y.weight * x.weight};
        }
        product_kernels().weighted_sum(map.data, map.channels, taps.data(), int(taps.size()), features);
        features += map.channels;
      }
    }
  }
}

}  // namespace levan
