// A score for each cell of a rectangle.
#pragma once
#include "detect/rect.hpp"
#include "runtime/arena.hpp"

namespace levan {

struct ScoreMap {
  float* data = nullptr;
  Rect area{};

  ScoreMap() = default;
  ScoreMap(Rect cells, float value, Arena& arena) : area(cells) {
    const std::size_t size = std::size_t(stride()) * height(area);
    data = arena.take<float>(size);
    std::fill_n(data, size, value);
  }
  int stride() const { return (width(area) + 15) / 16 * 16; }  // whole vectors
  float& at(int y, int x) const { return data[std::ptrdiff_t(y - area.top) * stride() + (x - area.left)]; }
};

}  // namespace levan
