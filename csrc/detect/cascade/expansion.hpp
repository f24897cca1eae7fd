// Scores one component at the windows that passed the prefilter, and expands from good ones to their neighbours in
// position and scale. An object then needs only one window with a good estimate.
#pragma once
#include "detect/cascade/prefilter.hpp"
#include "detect/cascade/sparse.hpp"
#include "detect/scanner.hpp"

namespace levan {

// The neighbours of a window are scored if it is warm, and at most `depth` below the best window that led to it.
// It is warm if its score less the bias is above `least`, and its score lacks at most `margin` of the threshold.
// A window from the prefilter is first scored with its parts moving little, and must then be within `deformation_gain`
// of warm.
struct Expansion {
  float least, margin, deformation_gain, depth;
};

struct Cascade {
  Estimator estimator;
  Expansion expansion;
};

// What one component has to search on one level of roots.
struct SearchLevel {
  BytePair maps;
  Rect area;    // of the root's top left cell
  double cell;  // pixels to a root cell
  float bias;
  std::vector<Prefilter::Position> seeds;
};

// Called for each window that scores above the threshold.
using Report = std::function<void(const Hit&, const Shifts&)>;

// `levels` are in order of scale.
void expand(const Component& component, const SparseScorer& bytes, Expansion rules,
            const std::vector<SearchLevel>& levels, float threshold, const Checkpoint& checkpoint,
            const Report& report);

// Scores all the seeds, and a few windows beside them, with no expansion.
void score_seeds(const SparseScorer& bytes, const std::vector<SearchLevel>& levels, float threshold,
                 const Report& report);

}  // namespace levan
