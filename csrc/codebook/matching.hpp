// Products of many byte vectors with many others, in exact integer arithmetic.
#pragma once
#include <cstddef>
#include <cstdint>

#include "runtime/targets.hpp"

namespace levan {

constexpr int kPanel = 32;

// `rows` is (n_rows, 4 * n_quads), from 0 to 127. `panels` is (n_panels, n_quads, kPanel, 4), from -127 to 127: kPanel
// vectors side by side, four values of each at a time. Each vector has an offset, which is added to its products.
struct Products {
  const std::uint8_t* rows;
  const std::int8_t* panels;
  const std::int32_t* offsets;
  std::size_t n_rows, n_panels, n_quads;
};

struct MatchingKernels {
  // Fills (n_rows, n_panels * kPanel).
  void (*multiply)(const Products&, std::int32_t* products);
  // Raises row `groups[i]` of (n_groups, n_panels * kPanel) to the products of row i, where those are higher.
  void (*pool)(const Products&, const std::int32_t* groups, std::int32_t* highest);
  // Fills (2, n_rows) with the first vector that has the largest a + b, and the first with the largest a - b. These are
  // the products of the first and of the second half of the quads, and `offsets` has a row for each.
  void (*find_best)(const Products&, std::int32_t* indices);
};
LEVAN_KERNELS(MatchingKernels, matching_kernels)

}  // namespace levan
