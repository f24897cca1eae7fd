// A linear SVM by dual coordinate descent (Hsieh et al., 2008), with shared slacks and bounded weights.
//
// Primal: minimise |w|^2 / 2 + sum over groups g of C_g max(0, max over i in g of G_i), with w >= lower,
//         where G_i = 1 - y_i w.x_i.
// Dual:   maximise sum(a) - w.v + |w|^2 / 2, with v = sum of a_i y_i x_i and w = max(v, lower),
//         where a >= 0 and the duals of a group sum to at most C_g. G_i is the gradient in a_i.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace levan {

// Examples that have weights of their own. An example's features are its codes / 255, then its extras.
struct Block {
  const std::uint8_t* codes;  // (n_examples, n_codes)
  const float* extras;        // (n_examples, n_extras)
  const float* lower;         // (n_extras) bounds on the weights of the extras
  std::size_t n_examples, n_codes, n_extras;
  float* weights;  // output, (n_codes + n_extras)
};

// Arrays with one entry an example, in the order of the blocks.
struct Examples {
  const std::int8_t* labels;   // +1 or -1
  const double* costs;         // the same throughout a group
  const std::int64_t* groups;  // 0 to n_groups - 1
  std::size_t n_groups;
  double* duals;  // a start, which need not be feasible; then the solution
  float* scores;  // output
};

struct Stopping {
  double tolerance;  // of (primal - dual) / primal
  int max_epochs;
  bool (*interrupted)();  // asked a few times a second
};

struct Outcome {
  double primal, dual;
  int epochs;
  bool converged;
};

Outcome descend(const std::vector<Block>& blocks, Examples examples, Stopping stopping, std::uint64_t seed);

}  // namespace levan
