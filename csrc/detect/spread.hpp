// Scores one star at the windows that passed the screen, and spreads from good ones to their neighbours in position and
// scale. An object then needs only one window with a good estimate.
#pragma once
#include "detect/query.hpp"
#include "detect/screen.hpp"
#include "detect/spots.hpp"

namespace levan {

// The neighbours of a window are scored if it is warm, and at most `depth` below the best window that led to it.
// It is warm if its score less the bias is above `least`, and its score lacks at most `warmth` of the threshold.
// A window from the screen is first scored with its parts moving little, and must then be within `allowance` of warm.
struct Spreading {
  float least, warmth, allowance, depth;
};

// What one star has to search on one level of roots.
struct Ground {
  BytePair maps;
  Rect area;    // of the root's top left cell
  double cell;  // pixels to a root cell
  float bias;
  std::vector<Screen::Position> seeds;
};

// Called for each window that scores above the threshold.
using Report = std::function<void(const Hit&, const Shifts&)>;

// `grounds` are in order of scale.
void spread(const Star& star, const ByteStar& bytes, Spreading rules, const std::vector<Ground>& grounds,
            float threshold, const Checkpoint& checkpoint, const Report& report);

// Scores all the seeds, and a few windows beside them, with no spreading.
void score_seeds(const ByteStar& bytes, const std::vector<Ground>& grounds, float threshold, const Report& report);

}  // namespace levan
