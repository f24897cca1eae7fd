// From many overlapping windows to one box for each object: greedy non-maximum suppression (Felzenszwalb et al., 2010,
// section 7.2), and box voting (Gidaris & Komodakis, 2015).
//
// Boxes are finite, not empty, and sorted from best to worst. `groups` numbers the group of each box from 0, and boxes
// of different groups have no effect on each other.
#pragma once
#include <vector>

#include "detect/boxes.hpp"

namespace levan {

// A box goes when more than `max_covered` of its own area lies in a box that stays, or when their
// intersection over union is above `max_iou`. Returns the indices of those that stay.
std::vector<int> nms(const std::vector<Box>& boxes, const std::vector<int>& groups, double max_covered, double max_iou);

struct Tally {
  double weight;
  Box sum;  // weighted
};

// For each kept box, the votes of the worse boxes whose intersection over union with it is above `overlap`.
// A vote weighs exp((its score - the kept box's) / temperature).
std::vector<Tally> tally_votes(const std::vector<Box>& boxes, const std::vector<int>& groups, const float* scores,
                               const std::vector<int>& kept, double overlap, double temperature);

}  // namespace levan
