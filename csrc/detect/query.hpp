// Which placements a scan reports: detections, hard negatives and latent positives differ only in this.
#pragma once
#include <cstdint>
#include <vector>

#include "detect/boxes.hpp"
#include "detect/stars.hpp"

namespace levan {

struct Query {
  float threshold;            // scores must lie strictly above it
  double min_size, max_size;  // of a window's longer side
  std::size_t limit;          // on the number of each mixture's placements; the best stay

  // Without `latent`: the best star at each position, unless its window overlaps one of `boxes` by over `overlap`.
  // With it: for each box and star, the best window that overlaps the box by `overlap` or more.
  bool latent;
  std::vector<Box> boxes;
  double overlap;  // intersection over union
  Box frame;       // windows are cut to this before their overlap is measured

  bool with_features;
};

struct Placement {
  float score;
  int mixture, star;
  int box;  // which of a latent query's boxes
  int chain, octave, y, x;
  double cell;  // pixels to a root cell
  Box window;
  Shifts shifts;
  // The HOG under the root and then each part, times 255. That of a mirror star is mirrored back.
  std::vector<std::uint8_t> features;
};

// A position in the scores of a StarGroup.
struct Hit {
  float score;
  int level, star, box, y, x;
};

// The far edges are rounded as the reference's 1-based ones are; suppression can tell the difference.
inline Box window_at(const Star& star, double cell, int y, int x) {
  const double left = (x + 1) * cell, top = (y + 1) * cell;
  return {left, top, left + 1 + star.root.cols * cell - 1, top + 1 + star.root.rows * cell - 1};
}

// Whether any window of this star, with cells of this many pixels, could answer the query.
bool may_answer(const Query& query, const Star& star, double cell);

// Whether a latent query allows this window for one of its boxes.
inline bool covers(const Query& query, const Box& window, const Box& box) {
  return intersection_over_union(window.within(query.frame), box) >= query.overlap;
}

// Whether a query that is not latent leaves this window out.
bool is_left_out(const Query& query, const Box& window);

// The positions of a group's stars that may answer the query, if scores are off by up to `doubt`.
// `cells[l]` is the size of a root cell on level l.
std::vector<Hit> find_hits(const Query& query, const Star* stars, const std::vector<StarGroup::Scores>& levels,
                           float doubt, const std::vector<double>& cells);

// Merges the answers of all chains and groups into one, best first.
void merge_placements(const Query& query, std::vector<Placement>& placements);

}  // namespace levan
