// The responses of a bank of filters on one feature map, and sums of them.
#pragma once
#include <algorithm>
#include <vector>

#include "detect/map_kernels.hpp"
#include "runtime/arena.hpp"

namespace levan {

inline bool is_empty(Rect r) { return r.bottom <= r.top || r.right <= r.left; }
inline bool contains(Rect r, int y, int x) { return y >= r.top && y < r.bottom && x >= r.left && x < r.right; }
inline Rect shifted(Rect r, int y, int x) { return {r.top + y, r.left + x, r.bottom + y, r.right + x}; }
inline Rect common(Rect a, Rect b) {
  return {std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom), std::min(a.right, b.right)};
}
inline Rect covering(Rect a, Rect b) {
  if (is_empty(a) || is_empty(b)) return is_empty(a) ? b : a;
  return {std::min(a.top, b.top), std::min(a.left, b.left), std::max(a.bottom, b.bottom), std::max(a.right, b.right)};
}

// A response belongs to the cell under the filter's top left corner, which may lie outside the feature map.
struct Responses {
  float* data = nullptr;
  Rect area{};
  int lanes = 0, vectors = 0;

  std::ptrdiff_t row_stride() const { return std::ptrdiff_t((area.right - area.left) | 1) * lanes; }
  // Kernels read whole blocks of cells, and so a little past the last.
  std::ptrdiff_t vector_stride() const { return row_stride() * (area.bottom - area.top) + lanes * lanes; }
  LaneMap vector(int v) const { return {data + v * vector_stride(), row_stride(), area}; }
  float* at(int filter, int y, int x) const {
    return vector(filter / lanes).data + (y - area.top) * row_stride() + (x - area.left) * lanes + filter % lanes;
  }
};

struct ScoreMap {
  float* data = nullptr;
  Rect area{};

  ScoreMap() = default;
  ScoreMap(Rect cells, float value, Arena& arena) : area(cells) {
    const std::size_t size = std::size_t(stride()) * (area.bottom - area.top);
    data = arena.take<float>(size);
    std::fill_n(data, size, value);
  }
  int stride() const { return (area.right - area.left + 15) / 16 * 16; }
  float& at(int y, int x) const { return data[std::ptrdiff_t(y - area.top) * stride() + (x - area.left)]; }
  // The term that adds to each cell the value lying (y, x) further on.
  Term term(int y, int x) const { return {data, stride(), shifted(area, y, x)}; }
};

// The cells that some terms read.
inline Rect covering(const Term* terms, int count) {
  Rect area{};
  for (int i = 0; i < count; ++i) area = terms[i].scores ? covering(area, terms[i].area) : area;
  return area;
}

// Adds filter i's responses to terms[i], with one term for each lane. Given `gains`, as Springs makes them, the terms
// read the distance transform of the responses.
inline void add_terms(const Responses& responses, const std::vector<Term>& terms, const float* gains, Arena& arena) {
  const Arena::Mark start = arena.mark();
  const int lanes = responses.lanes;
  float* scratch =
      arena.zeros<float>(std::size_t(kDeformedRows + 2) * lanes * padded(responses.area.right - responses.area.left));
  for (int v = 0; v < responses.vectors; ++v) {
    const Term* own = terms.data() + v * lanes;
    if (gains) {
      const float* own_gains = gains + v * 2 * kSpringTaps * lanes;
      map_kernels().add_deformed(responses.vector(v), covering(own, lanes), own_gains, own, scratch);
    } else {
      map_kernels().add_responses(responses.vector(v), covering(own, lanes), own, scratch);
    }
  }
  arena.rewind(start);
}

}  // namespace levan
