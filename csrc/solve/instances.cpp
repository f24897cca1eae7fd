#include "solve/instances.hpp"

#include <algorithm>

namespace levan {

bool relabel(Bags bags, const float* scores, std::int8_t* labels) {
  bool changed = false;
  for (std::size_t bag = 0; bag < bags.count; ++bag) {
    const std::int64_t begin = bags.starts[bag], end = bags.starts[bag + 1];
    const std::int64_t best = std::max_element(scores + begin, scores + end) - scores;
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int8_t label = scores[i] > 0 || i == best ? 1 : -1;
      changed |= label != labels[i];
      labels[i] = label;
    }
  }
  return changed;
}

Outcome descend_bags(Space& space, Examples examples, std::int8_t* labels, double* costs, Prices prices, Bags bags,
                     int rounds, Stopping stopping, std::uint64_t seed) {
  const auto set_costs = [&] {
    const double n = double(space.size), n_positive = double(std::count(labels, labels + space.size, 1));
    const double positive = prices.positive * (prices.is_balanced ? n / (2 * n_positive) : 1);
    const double negative = prices.negative * (prices.is_balanced ? n / (2 * (n - n_positive)) : 1);
    for (std::size_t i = 0; i < space.size; ++i) costs[i] = labels[i] > 0 ? positive : negative;
    return true;
  };
  set_costs();
  return descend(space, examples, stopping, seed,
                 [&] { return --rounds > 0 && relabel(bags, examples.scores, labels) && set_costs(); });
}

}  // namespace levan
