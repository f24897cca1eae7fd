// The responses of a bank of filters on one feature map, and sums of them.
#pragma once
#include <algorithm>
#include <vector>

#include "detect/fft/map_kernels.hpp"
#include "detect/score_map.hpp"

namespace levan {

// A response belongs to the cell under the filter's top left corner, which may lie outside the feature map.
struct Responses {
  float* data = nullptr;
  Rect area{};
  int lanes = 0, vectors = 0;

  std::ptrdiff_t row_stride() const { return std::ptrdiff_t((area.right - area.left) | 1) * lanes; }
  // Kernels read `lanes` cells at a time, and so a little past the last.
  std::ptrdiff_t vector_stride() const { return row_stride() * (area.bottom - area.top) + lanes * lanes; }
  LaneMap vector(int v) const { return {data + v * vector_stride(), row_stride(), area}; }
  float* at(int filter, int y, int x) const {
    return vector(filter / lanes).data + (y - area.top) * row_stride() + (x - area.left) * lanes + filter % lanes;
  }
};

// The term that adds to each cell of `map` the value lying (y, x) further on.
inline Term term_of(const ScoreMap& map, int y, int x) { return {map.data, map.stride(), shifted(map.area, y, x)}; }

// The cells that some terms read.
inline Rect covering(const Term* terms, int count) {
  Rect area{};
  for (int i = 0; i < count; ++i) area = terms[i].scores ? covering(area, terms[i].area) : area;
  return area;
}

// Adds filter i's responses to terms[i], with one term for each lane. Given `gains`, as DistanceTransform makes them,
// the terms read the distance transform of the responses.
inline void add_terms(const Responses& responses, const std::vector<Term>& terms, const float* gains, Arena& arena) {
  const Arena::Mark start = arena.mark();
  const int lanes = responses.lanes;
  float* scratch =
      arena.zeros<float>(std::size_t(kDeformedRows + 2) * lanes * padded(responses.area.right - responses.area.left));
  for (int v = 0; v < responses.vectors; ++v) {
    const Term* vector_terms = terms.data() + v * lanes;
    const Rect area = covering(vector_terms, lanes);
    if (gains) {
      const float* vector_gains = gains + v * 2 * kTransformTaps * lanes;
      map_kernels().add_deformed(responses.vector(v), area, vector_gains, vector_terms, scratch);
    } else {
      map_kernels().add_responses(responses.vector(v), area, vector_terms, scratch);
    }
  }
  arena.rewind(start);
}

}  // namespace levan
