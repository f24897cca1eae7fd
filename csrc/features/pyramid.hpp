// The HOG pyramid of voc-release5, cut into chains. A chain holds one level of each octave, all made from one resized
// image and its repeated halves. A root and its parts lie in the same chain, so chains are independent work.
#pragma once
#include <vector>

#include "features/hog.hpp"

namespace levan {

struct PyramidShape {
  int cell_size;
  int interval;  // levels to an octave, and so the number of chains
  bool extra_octave;
};

inline double level_step(PyramidShape shape) { return std::pow(2.0, 1.0 / shape.interval); }
inline double chain_scale(PyramidShape shape, int chain) { return 1 / std::pow(level_step(shape), chain); }
inline int cell_size_at(PyramidShape shape, int octave) { return shape.cell_size >> std::max(1 - octave, 0); }

struct Level {
  int octave;    // 1 has whole cells on the chain's image, 0 half cells, -1 quarter cells; 2 and up halve the image
  double scale;  // nominal: a cell spans cell_size / scale pixels of the photo
  FeatureMap features;
};

// The levels of a chain, finest first, with their sizes but no data.
std::vector<Level> plan_chain(int rows, int cols, PyramidShape shape, int chain);

// Fills each level that has been given data; the others cost nothing.
void compute_chain(const Image& image, PyramidShape shape, int chain, const std::vector<Level>& levels, Arena& arena);

// One level at the image's own scale.
void compute_hog(const Image& image, int cell_size, FeatureMap features, Arena& arena);

}  // namespace levan
