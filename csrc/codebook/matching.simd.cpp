#include "codebook/matching.hpp"

#include "runtime/simd.hpp"

namespace levan::LEVAN_TARGET {
namespace {

constexpr int kLanes = int(Ints::size);
constexpr int kTileRows = kRegisters == 32 ? 10 : 4;  // by two vectors of sums
constexpr std::size_t kBandRows = 80;                 // stay in cache while all the panels pass

static_assert(kBandRows % kTileRows == 0);

using Tile = Ints[kTileRows][2];

// Calls visit(row, count, column) for each tile of the band at `first`: `count` rows by 2 * kLanes columns.
template <class Visit>
LEVAN_INLINE void visit_band(const Products& job, std::size_t first, Visit visit) {
  const std::size_t end = first + kBandRows < job.n_rows ? first + kBandRows : job.n_rows;
  for (std::size_t column = 0; column < job.n_panels * kPanel; column += 2 * kLanes) {
    for (std::size_t row = first; row < end; row += kTileRows) {
      visit(row, end - row < kTileRows ? int(end - row) : kTileRows, column);
    }
  }
}

// `offsets` plus the products of the quads from `begin` to `end`.
LEVAN_INLINE void multiply_tile(const Products& job, std::size_t row, int count, std::size_t column, std::size_t begin,
                                std::size_t end, const std::int32_t* offsets, Tile& sums) {
  const auto* panel = reinterpret_cast<const std::int32_t*>(job.panels);
  panel += column / kPanel * job.n_quads * kPanel + column % kPanel;
  const std::uint8_t* rows[kTileRows];
  LEVAN_UNROLL
  for (int r = 0; r < kTileRows; ++r) {
    rows[r] = job.rows + (r < count ? row + r : row) * job.n_quads * 4;
    sums[r][0] = Ints::load_unaligned(offsets + column);
    sums[r][1] = Ints::load_unaligned(offsets + column + kLanes);
  }
  for (std::size_t quad = begin; quad < end; ++quad) {
    const Ints left = Ints::load_unaligned(panel + quad * kPanel);
    const Ints right = Ints::load_unaligned(panel + quad * kPanel + kLanes);
    LEVAN_UNROLL
    for (int r = 0; r < kTileRows; ++r) {
      const Ints four = four_bytes(rows[r] + 4 * quad);
      sums[r][0] = dot_bytes(sums[r][0], four, left), sums[r][1] = dot_bytes(sums[r][1], four, right);
    }
  }
}

// Calls use(row, column, products) for each row and each kLanes columns.
template <class Use>
LEVAN_INLINE void multiply_all(const Products& job, Use use) {
  for (std::size_t first = 0; first < job.n_rows; first += kBandRows) {
    visit_band(job, first, [&](std::size_t row, int count, std::size_t column) {
      Tile sums;
      multiply_tile(job, row, count, column, 0, job.n_quads, job.offsets, sums);
      LEVAN_UNROLL
      for (int r = 0; r < kTileRows; ++r) {
        if (r < count) use(row + r, column, sums[r][0]), use(row + r, column + kLanes, sums[r][1]);
      }
    });
  }
}

void multiply(const Products& job, std::int32_t* products) {
  const std::size_t stride = job.n_panels * kPanel;
  multiply_all(job, [&](std::size_t row, std::size_t column, Ints values) {
    values.store_unaligned(products + row * stride + column);
  });
}

void pool(const Products& job, const std::int32_t* groups, std::int32_t* highest) {
  const std::size_t stride = job.n_panels * kPanel;
  multiply_all(job, [&](std::size_t row, std::size_t column, Ints values) {
    std::int32_t* place = highest + std::size_t(groups[row]) * stride + column;
    xsimd::max(values, Ints::load_unaligned(place)).store_unaligned(place);
  });
}

// The largest value that each lane has seen, and where the first vector that had it starts.
struct Leader {
  Ints values = Ints(INT32_MIN), columns = Ints(0);

  LEVAN_INLINE void offer(Ints left, Ints right, std::int32_t column) {
    const Ints better = xsimd::max(left, right);
    columns = xsimd::select(better > values, xsimd::select(right > left, Ints(column + kLanes), Ints(column)), columns);
    values = xsimd::max(values, better);
  }

  LEVAN_INLINE std::int32_t index() const {
    std::int32_t best[kLanes], starts[kLanes];
    values.store_unaligned(best), columns.store_unaligned(starts);
    int lane = 0;
    for (int i = 1; i < kLanes; ++i) {
      if (best[i] > best[lane] || (best[i] == best[lane] && starts[i] < starts[lane])) lane = i;
    }
    return starts[lane] + lane;
  }
};

void find_best(const Products& job, std::int32_t* indices) {
  const std::size_t half = job.n_quads / 2;
  for (std::size_t first = 0; first < job.n_rows; first += kBandRows) {
    Leader sums[kBandRows], differences[kBandRows];
    visit_band(job, first, [&](std::size_t row, int count, std::size_t column) {
      Tile a, b;
      multiply_tile(job, row, count, column, 0, half, job.offsets, a);
      multiply_tile(job, row, count, column, half, job.n_quads, job.offsets + job.n_panels * kPanel, b);
      LEVAN_UNROLL
      for (int r = 0; r < kTileRows; ++r) {  // a band holds whole tiles, so rows past the last do no harm
        sums[row - first + r].offer(a[r][0] + b[r][0], a[r][1] + b[r][1], std::int32_t(column));
        differences[row - first + r].offer(a[r][0] - b[r][0], a[r][1] - b[r][1], std::int32_t(column));
      }
    });
    for (std::size_t r = 0; r < kBandRows && first + r < job.n_rows; ++r) {
      indices[first + r] = sums[r].index(), indices[job.n_rows + first + r] = differences[r].index();
    }
  }
}

}  // namespace

const MatchingKernels matching_kernels_table = {multiply, pool, find_best};

}  // namespace levan::LEVAN_TARGET
