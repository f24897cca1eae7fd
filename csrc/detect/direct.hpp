// A filter's response at one place, in full precision.
#pragma once
#include "features/hog.hpp"

namespace levan {

class DirectFilter {
 public:
  // The weights are copied to `arena`.
  DirectFilter(FeatureMap filter, Arena& arena);

  // With the filter's top left corner on cell (top, left), which may lie outside the map.
  float response(FeatureMap features, int top, int left) const;

  // A bound on the error of the rough response from a FilterBank of integers.
  float doubt() const { return doubt_; }

 private:
  FeatureMap filter_;
  float doubt_ = 0;
};

}  // namespace levan
