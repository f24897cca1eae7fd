// Finds the few windows that are worth scoring, from linear estimates of each component's score: a coarse one at every
// window, from the projected patches, and where that passes a finer one, from the projected cells.
#pragma once
#include <vector>

#include "detect/cascade/projection.hpp"
#include "runtime/parallel.hpp"

namespace levan {

// Both filters apply to the codes less kZeroCode.
struct Estimator {
  FeatureMap fine;  // over the root and one more cell on each side
  FeatureMap
      coarse;  // over the fewest patches that cover the root; a spare row or column lies before it, two around it
  // A window passes if the fine response is above `least`, and if with `headroom` and the component's bias added it is
  // above the query's threshold. The coarse response need only reach `share` of that bar, less `slack`.
  float least, headroom, share, slack;
};

class Prefilter {
 public:
  // What is asked of one component on one level.
  struct Search {
    Rect area;        // of the root's top left cell
    float threshold;  // less the bias
  };
  struct Position {
    int y, x;
  };

  Prefilter(const std::vector<Estimator>& estimators, Arena& arena);

  // What the projections' border must be.
  int border() const { return border_; }

  // Each component's windows that pass and are peaks of its estimate. Windows that are centred well outside the level
  // are not tried.
  std::vector<std::vector<Position>> run(const Projector::Projections& projections, FeatureMap level,
                                         const std::vector<Search>& searches, const Checkpoint& checkpoint,
                                         Arena& arena) const;

 private:
  struct Entry {
    Estimator estimator;
    ByteFilter fine;
    float fine_at_zero;
  };
  struct Group {
    Panel panel;
    std::vector<int> components;
  };

  std::vector<Entry> entries_;
  std::vector<Group> groups_;
  int border_ = kPatchSide;
};

}  // namespace levan
