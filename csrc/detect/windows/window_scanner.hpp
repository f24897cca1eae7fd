// Scores windows of every width and height on one feature map, with one filter of 6 x 6 bins.
//
// A score is linear in the pooled features, so the filter is applied first: each bin's weights give a response map, and
// a window's score is the sum of 36 means of responses, as in position-sensitive pooling (Dai et al., NIPS 2016).
// Pooling is separable, so it runs down the rows once for each span of rows, and then across the columns.
#pragma once
#include <vector>

#include "detect/query.hpp"
#include "detect/windows/pooling.hpp"

namespace levan {

// Windows of one length lie at most this share of it apart, though no closer than kLeastStride cells need be.
constexpr double kStrideShare = 0.2, kLeastStride = 0.5;
// Of two reported windows that overlap by more than this intersection over union, only the better stays.
constexpr double kDistinctOverlap = 0.65;

// Where windows may lie along one axis of a map.
class Spans {
 public:
  struct Span {
    double start, end;
    int length;  // an index into the lengths
  };

  // Lengths are in cells, above 0 and at most `cells`.
  Spans(int cells, std::vector<double> lengths);

  // Pools a (kSideBins * cells, cols) matrix, whose rows go by bin and then by cell, over one span.
  void pool(int span, const float* matrix, int cols, float* pooled) const;

  int cells;
  std::vector<double> lengths;
  std::vector<Span> spans;      // by length, and then by position
  std::vector<int> first_span;  // of each length, and one past the last

 private:
  std::vector<Tap> taps_;
  std::vector<std::size_t> first_tap_;
};

struct WindowFilter {
  const float* weights;  // (kSideBins, kSideBins, channels)
  const float* biases;   // (heights, widths), for each shape of window
};

// The windows on maps of one shape. Any number of threads may use it at once.
class WindowScanner {
 public:
  WindowScanner(Spans down, Spans across) : down(std::move(down)), across(std::move(across)) {}

  // The placements of one of the query's models, best first, where a cell is this many pixels wide and high.
  //
  // Neighbouring windows are nearly the same, so a window is reported only if no allowed window of its shape next to it
  // scores more, and no better reported one overlaps it by kDistinctOverlap. Its `y` and `x` number its spans.
  std::vector<Placement> scan(const ChannelMap& map, const WindowFilter& filter, double cell_width, double cell_height,
                              const Query& query, int model) const;

  const Spans down, across;
};

}  // namespace levan
