// A linear SVM by dual coordinate descent (Hsieh et al., 2008), with shared slacks and bounded weights.
//
// Primal: minimise |w|^2 / 2 + sum over groups g of C_g max(0, max over i in g of G_i), with w >= lower,
//         where G_i = 1 - y_i w.x_i.
// Dual:   maximise sum(a) - w.v + |w|^2 / 2, with v = sum of a_i y_i x_i and w = max(v, lower),
//         where a >= 0 and the duals of a group sum to at most C_g. G_i is the gradient in a_i.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>

#include "solve/spaces.hpp"

namespace levan {

// Arrays with one entry an example.
struct Examples {
  const std::int8_t* labels;   // +1 or -1
  const double* costs;         // the same throughout a group
  const std::int64_t* groups;  // 0 to n_groups - 1; null gives each example its own
  std::size_t n_groups;
  double* duals;  // a start, which need not be feasible; then the solution
  float* scores;  // output
};

struct Stopping {
  double tolerance;  // of (primal - dual) / primal
  int max_epochs;
  double max_passes;      // the same limit, with an epoch counting for the share of the examples that it visits
  bool (*interrupted)();  // asked a few times a second
};

struct Outcome {
  double primal, dual;
  int epochs, rounds;
  double passes;
  bool converged;
};

// `revise` is called at each solution. If it changes labels and costs and returns true, another round starts from that
// solution. The limits hold for each round, and the outcome has converged if every round has.
Outcome descend(Space& space, Examples examples, Stopping stopping, std::uint64_t seed,
                const std::function<bool()>& revise = {});

}  // namespace levan
