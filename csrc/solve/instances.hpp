// miSVM (Andrews, Tsochantaridis and Hofmann, 2002): labels describe bags, and those of the instances are latent.
#pragma once
#include "solve/descent.hpp"

namespace levan {

// Positive bag b holds the examples from starts[b] to starts[b + 1], at least one. All others are negative.
struct Bags {
  const std::int64_t* starts;
  std::size_t count;
};

// What a margin violation costs. If `is_balanced`, that is times n / (2 * the number of instances with that label).
struct Prices {
  double positive, negative;
  bool is_balanced;
};

// Labels the instances of positive bags by the sign of their scores, but the best of each as positive. True if any
// label changed.
bool relabel(Bags bags, const float* scores, std::int8_t* labels);

// Solves at most `rounds` times, relabelling in between and carrying on from the last solution. `labels` and `costs`
// are the arrays of `examples`, and end as they were last solved for.
Outcome descend_bags(Space& space, Examples examples, std::int8_t* labels, double* costs, Prices prices, Bags bags,
                     int rounds, Stopping stopping, std::uint64_t seed);

}  // namespace levan
