// Neighbour expansion: scores one component at the seeds that passed the prefilter, and goes on from good windows to
// their neighbours in position and scale. An object then needs only one window with a good estimate.
#pragma once
#include "detect/cascade/cascade.hpp"
#include "detect/cascade/sparse.hpp"

namespace levan {

// What one component has to search on one level of roots.
struct SearchLevel {
  BytePair maps;
  Rect area;    // of the root's top left cell
  double cell;  // pixels to a root cell
  float bias;
};

// A window to start from.
struct Seed {
  int level;
  Position root;
};

// What a query asks of a component.
struct Aim {
  float threshold;  // windows above this are reported
  float goal;       // and those above this must be found
};

// Called for each window that scores above the threshold.
using Report = std::function<void(float score, int level, Position root, const Shifts& shifts)>;

// Called before a level's maps are read.
using Prepare = std::function<void(int level)>;

// `levels` are in order of scale.
void expand(const Component& component, const SparseScorer& scorer, const Cascade& cascade, Aim aim,
            const std::vector<SearchLevel>& levels, const std::vector<Seed>& seeds, const Prepare& prepare,
            const Report& report);

// Scores all the seeds, and a few windows beside them, with no expansion.
void score_seeds(const SparseScorer& scorer, const std::vector<SearchLevel>& levels, const std::vector<Seed>& seeds,
                 float threshold, const Prepare& prepare, const Report& report);

}  // namespace levan
