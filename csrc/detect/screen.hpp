// Finds the few windows that are worth scoring, from linear estimates of each star's score: a rough one at every
// window, from the sketch of patches, and where that passes a closer one, from the sketch of cells.
#pragma once
#include <vector>

#include "detect/sketch.hpp"
#include "runtime/parallel.hpp"

namespace levan {

// Both filters apply to the codes less kSketchZero.
struct Estimator {
  FeatureMap close;  // over the root and one more cell on each side
  FeatureMap rough;  // over the fewest patches that cover the root; a spare row or column lies before it, two around it
  // A window passes if the close response is above `least`, and if with `headroom` and the star's bias added it is
  // above the query's threshold. The rough response need only reach `share` of that bar, less `slack`.
  float least, headroom, share, slack;
};

class Screen {
 public:
  // What is asked of one star on one level.
  struct Search {
    Rect area;        // of the root's top left cell
    float threshold;  // less the bias
  };
  struct Position {
    int y, x;
  };

  Screen(const std::vector<Estimator>& estimators, Arena& arena);

  // What the sketches' border must be.
  int border() const { return border_; }

  // Each star's windows that pass and are peaks of its estimate. Windows that are centred well outside the level are
  // not tried.
  std::vector<std::vector<Position>> run(const Sketcher::Sketches& sketches, FeatureMap level,
                                         const std::vector<Search>& searches, const Checkpoint& checkpoint,
                                         Arena& arena) const;

 private:
  struct Entry {
    Estimator estimator;
    ByteFilter close;
    float close_at_zero;
  };
  struct Group {
    Panel panel;
    std::vector<int> stars;
  };

  std::vector<Entry> entries_;
  std::vector<Group> groups_;
  int border_ = kPatchSide;
};

}  // namespace levan
