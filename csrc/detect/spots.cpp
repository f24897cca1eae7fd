#include "detect/spots.hpp"

#include <cmath>

namespace levan {
namespace {

// A part is not tried where the move costs more than this times the length of its filter: it all but never pays.
constexpr float kMoveBudget = 0.35f;
constexpr int kSpotSize = (2 * kSpotCols + 2 * kReach) * kSpotStride;

// The filter as weights of codes, in the top left corner of `rows` by `cols` cells.
FeatureMap on_codes(FeatureMap filter, int rows, int cols, Arena& arena) {
  const FeatureMap scaled{arena.zeros<float>(std::size_t(rows) * cols * kChannels), rows, cols};
  for (int y = 0; y < filter.rows; ++y) {
    for (int i = 0; i < filter.cols * kChannels; ++i) {
      scaled.data[y * cols * kChannels + i] = filter.cell(y, 0)[i] * ByteMap::step(i % kChannels);
    }
  }
  return scaled;
}

}  // namespace

ByteStar::ByteStar(const Star& star, Arena& arena) {
  Scratch scratch;
  root_ = round_filter(on_codes(star.root, star.root.rows, star.root.cols, scratch), 0, arena);
  for (const Part& part : star.parts) {
    const FeatureMap scaled = on_codes(part.filter, kBlock, kBlock, scratch);
    SumRange pairs[kChannels / 2];
    for (int i = 0; i < int(scaled.size()); ++i) {
      pairs[i % kChannels / 2].add(scaled.data[i], ByteMap::largest_code(i % kChannels));
    }
    float least_unit = 0, square = 0;
    for (const SumRange& pair : pairs) least_unit = std::max(least_unit, pair.least_unit());
    for (std::size_t i = 0; i < part.filter.size(); ++i) square += part.filter.data[i] * part.filter.data[i];
    const ByteFilter filter = round_filter(scaled, std::max(least_unit, 1e-12f), arena);
    const float budget = kMoveBudget * std::sqrt(square);
    BytePart& own =
        parts_.emplace_back(BytePart{filter, resting_cell(part.anchor_y), resting_cell(part.anchor_x), {}, {}});
    for (const Freedom freedom : {kShortMoves, kAllMoves}) {
      const int most = freedom == kShortMoves ? 1 : 2 * kReach;
      own.down[freedom] = affordable_moves(part.cost.dy2, part.cost.dy, budget, most, filter.unit);
      own.across[freedom] = affordable_moves(part.cost.dx2, part.cost.dx, budget, most, filter.unit);
    }
  }
}

Moves ByteStar::affordable_moves(float quadratic, float linear, float budget, int most, float unit) {
  const auto gain = [&](int move) { return spring_gain(quadratic, linear, -move); };
  int best = 0;
  for (int move = -kReach; move <= kReach; ++move) best = gain(move) > gain(best) ? move : best;
  int first = std::max(best - most, -kReach), last = std::min(best + most, kReach);
  while (first < best && gain(first) < gain(best) - budget) ++first;
  while (last > best && gain(last) < gain(best) - budget) --last;
  Moves moves{first, last + 1 - first, {}};
  for (int i = 0; i < moves.count; ++i) moves.gains[i] = gain(first + i) / unit;
  return moves;
}

void ByteStar::score(const BytePair& levels, Rect area, Freedom freedom, Spot& spot) const {
  const int rows = area.bottom - area.top, cols = area.right - area.left;
  spot.area = area;
  spot.responses.resize(std::max(spot.responses.size(), parts_.size() * kSpotSize));

  const ByteCells under = levels.roots.cells(
      {area.top, area.left, area.bottom + root_.rows - 1, area.right + root_.row_cells() - 1}, spot.spare);
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < cols; ++x) {
      spot.scores[y * kSpotCols + x] =
          root_.response({under.data + y * under.row_stride + x * kChannels, under.row_stride});
    }
  }

  const ByteKernels& kernels = byte_kernels();
  float* responses = spot.responses.data();
  for (const BytePart& part : parts_) {
    const Moves &down = part.down[freedom], &across = part.across[freedom];
    const int top = 2 * area.top + part.rest_y + down.first, height = 2 * (rows - 1) + down.count;
    const int left = 2 * area.left + part.rest_x + across.first, width = 2 * (cols - 1) + across.count;
    const ByteCells cells =
        levels.parts.cells({top, left, top + height + kBlock - 1, left + width + kBlock - 1}, spot.spare);
    kernels.correlate(cells, part.filter.weights, height, width, responses);
    const Rect allowed = shifted(levels.part_positions, -top, -left);
    if (!contains(allowed, 0, 0) || !contains(allowed, height - 1, width - 1)) {
      for (int i = 0; i < width * kSpotStride; ++i) {
        if (!contains(allowed, i % kSpotStride, i / kSpotStride)) responses[i] = kNever;
      }
    }
    kernels.add_best(responses, down, across, rows, cols, part.filter.unit, spot.scores);
    responses += kSpotSize;
  }
}

Shifts ByteStar::place_parts(const Spot& spot, int y, int x) const {
  Shifts shifts{};
  const float* responses = spot.responses.data() + 2 * (x - spot.area.left) * kSpotStride + 2 * (y - spot.area.top);
  for (std::size_t p = 0; p < parts_.size(); ++p, responses += kSpotSize) {
    const Moves &down = parts_[p].down[kAllMoves], &across = parts_[p].across[kAllMoves];
    float best = kNever;
    int best_at = 0;
    for (int t = 0; t < across.count; ++t) {
      for (int s = 0; s < down.count; ++s) {
        const float value = responses[t * kSpotStride + s] + across.gains[t] + down.gains[s];
        best_at = value > best ? t * kSpotStride + s : best_at;
        best = std::max(best, value);
      }
    }
    shifts[p] = {std::int8_t(-across.first - best_at / kSpotStride), std::int8_t(-down.first - best_at % kSpotStride)};
  }
  return shifts;
}

}  // namespace levan
