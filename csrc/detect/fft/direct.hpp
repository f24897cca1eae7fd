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

  // The error allowed for in the rough response from a FilterBank of integers. It is empirical, not a proven bound.
  float error_margin() const { return error_margin_; }

 private:
  FeatureMap filter_;
  float error_margin_ = 0;
};

}  // namespace levan
