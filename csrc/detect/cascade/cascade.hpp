// The fast scan: a cascade that spends little on most windows (after Felzenszwalb, Girshick & McAllester, 2010).
//
// 1. The pyramid is computed in bytes, and some of its levels are projected to fewer dimensions (projection.hpp).
// 2. A coarse and then a fine linear estimate of each component's score find peaks (prefilter.hpp).
// 3. The peaks get full scores (sparse.hpp), and so do the neighbours of good windows (expansion.hpp).
//
// Every stage's bar follows the query's target. A latent query skips the prefilter, and scores every window it allows.
#pragma once
#include <memory>

#include "detect/scanner.hpp"

namespace levan {

constexpr int kProjectionInputs = 2 * kChannels;
constexpr int kPatchSide = 3;
constexpr int kZeroCode = 64;  // of a projected feature at its mean

// What turns features into projected ones.
struct Encoders {
  const float* mean;                // (kProjectionInputs), of a root cell and the mean part cell under it
  const float* cells;               // (kProjectionInputs, kChannels), on those inputs less their mean
  std::vector<FeatureMap> patches;  // kChannels filters on kPatchSide x kPatchSide projected cells
};

// What a stage demands of a window, above the component's mean score, if the goal lies `excess` above that mean.
struct Bar {
  float least;  // which bounds the work at a low goal
  float share, slack;

  float at(float excess) const { return std::max(least, std::min(share * excess, excess - slack)); }
};

// How one component is scanned. Its goal is the least score of a window that the scan must find.
struct Cascade {
  // Linear estimates of the score less its mean. Both apply to the codes less kZeroCode.
  FeatureMap fine;  // over the root and one more cell on each side
  FeatureMap
      coarse;  // over the fewest patches that cover the root; a spare row or column lies before it, two around it

  float mean_score;             // in photos, less the bias
  float vote_gain;              // how far the goal lies below the query's target, though never below its threshold
  float least_goal, most_goal;  // which overrule both
  float leeway;                 // the stages that take full scores aim this much lower, down to the least goal

  Bar fine_bar;
  float coarse_share, coarse_slack;  // the coarse bar is this share of the fine one, less the slack
  float coarse_tolerance;            // how far a coarse estimate may lie below its neighbours'
  float peak_slack;                  // the neighbours of a fine estimate that lacks no more than this are tried too
  Bar seed_bar;                      // for a peak's score when its parts move little

  // A window's neighbours are scored if it passes this bar and lies within `climbing_depth` of the best that led to it.
  Bar climbing_bar;
  float climbing_depth;
  // They are also if it passes the threshold and lies within `voting_depth` of both that best and the goal.
  float voting_depth;
};

// There is one cascade for each component, in order. All weights are copied.
std::unique_ptr<Scanner> make_cascade_scanner(std::vector<Model> models, int cell_size,
                                              const std::vector<Cascade>& cascades, const Encoders& encoders);

}  // namespace levan
