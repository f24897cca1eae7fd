// From many overlapping windows to one box for each object. Boxes are finite, not empty, and sorted from best to worst.
// `groups` numbers the group of each box from 0, and boxes of different groups have no effect on each other.
#pragma once
#include <vector>

#include "detect/boxes.hpp"

namespace levan {

// Greedy suppression. A box goes when more than `overlap` of its own area lies in a box that stays, or when their
// intersection over union is above `mutual`. Returns the indices of those that stay.
std::vector<int> suppress(const std::vector<Box>& boxes, const std::vector<int>& groups, double overlap, double mutual);

struct Tally {
  double weight;
  Box sum;  // weighted
};

// For each kept box, the votes of the worse boxes whose intersection over union with it is above `overlap`.
// A vote weighs exp((its score - the kept box's) / temperature).
std::vector<Tally> tally_votes(const std::vector<Box>& boxes, const std::vector<int>& groups, const float* scores,
                               const std::vector<int>& kept, double overlap, double temperature);

}  // namespace levan
