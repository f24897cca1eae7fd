#include "features/matching.hpp"

#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr int kLanes = int(Ints::size);
constexpr int kTileRows = kRegisters == 32 ? 10 : 4;  // by two vectors of sums
constexpr std::size_t kBandRows = 80;                 // stay in cache while all the panels pass

// Calls use(row, column, products) for each row of the band at `first` and each kLanes columns, from left to right.
template <class Use>
LEVAN_INLINE void multiply_band(const Products& job, std::size_t first, Use use) {
  const std::size_t end = first + kBandRows < job.n_rows ? first + kBandRows : job.n_rows, n_quads = job.n_quads;
  for (std::size_t column = 0; column < job.n_panels * kPanel; column += 2 * kLanes) {
    const std::int8_t* panel = job.panels + (column / kPanel * n_quads * kPanel + column % kPanel) * 4;
    for (std::size_t row = first; row < end; row += kTileRows) {
      const std::uint8_t* rows[kTileRows];
      Ints sums[kTileRows][2];
      LEVAN_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        rows[r] = job.rows + (row + r < end ? row + r : row) * n_quads * 4;
        sums[r][0] = Ints::load_unaligned(job.offsets + column);
        sums[r][1] = Ints::load_unaligned(job.offsets + column + kLanes);
      }
      for (std::size_t quad = 0; quad < n_quads; ++quad) {
        const auto* signs = reinterpret_cast<const std::int32_t*>(panel) + quad * kPanel;
        const Ints left = Ints::load_unaligned(signs), right = Ints::load_unaligned(signs + kLanes);
        LEVAN_UNROLL
        for (int r = 0; r < kTileRows; ++r) {
          std::int32_t four;
          std::memcpy(&four, rows[r] + 4 * quad, 4);
          sums[r][0] = dot_bytes(sums[r][0], Ints(four), left);
          sums[r][1] = dot_bytes(sums[r][1], Ints(four), right);
        }
      }
      LEVAN_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        if (row + r < end) use(row + r, column, sums[r][0]), use(row + r, column + kLanes, sums[r][1]);
      }
    }
  }
}

void multiply(const Products& job, std::int32_t* products) {
  const std::size_t stride = job.n_panels * kPanel;
  for (std::size_t first = 0; first < job.n_rows; first += kBandRows) {
    multiply_band(job, first, [&](std::size_t row, std::size_t column, Ints values) {
      values.store_unaligned(products + row * stride + column);
    });
  }
}

void pool(const Products& job, const std::int32_t* groups, std::int32_t* highest) {
  const std::size_t stride = job.n_panels * kPanel;
  for (std::size_t first = 0; first < job.n_rows; first += kBandRows) {
    multiply_band(job, first, [&](std::size_t row, std::size_t column, Ints values) {
      std::int32_t* place = highest + std::size_t(groups[row]) * stride + column;
      xsimd::max(values, Ints::load_unaligned(place)).store_unaligned(place);
    });
  }
}

void find_best(const Products& job, std::int32_t* indices) {
  for (std::size_t first = 0; first < job.n_rows; first += kBandRows) {
    Ints best[kBandRows], columns[kBandRows];
    for (std::size_t r = 0; r < kBandRows; ++r) best[r] = Ints(INT32_MIN), columns[r] = Ints(0);
    multiply_band(job, first, [&](std::size_t row, std::size_t column, Ints values) {
      const std::size_t r = row - first;
      columns[r] = xsimd::select(values > best[r], Ints(std::int32_t(column)), columns[r]);
      best[r] = xsimd::max(best[r], values);
    });
    for (std::size_t r = 0; r < kBandRows && first + r < job.n_rows; ++r) {
      std::int32_t values[kLanes], starts[kLanes];
      best[r].store_unaligned(values), columns[r].store_unaligned(starts);
      int lane = 0;
      for (int i = 1; i < kLanes; ++i) {
        if (values[i] > values[lane] || (values[i] == values[lane] && starts[i] < starts[lane])) lane = i;
      }
      indices[first + r] = starts[lane] + lane;
    }
  }
}

}  // namespace

const MatchingKernels matching_kernels_table = {multiply, pool, find_best};

}  // namespace levan::LEVAN_TARGET
