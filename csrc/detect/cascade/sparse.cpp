#include "detect/cascade/sparse.hpp"

#include <cmath>

namespace levan {
namespace {

// A part is not tried where the move costs more than this times the length of its filter: it all but never pays.
constexpr float kMoveBudget = 0.35f;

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

SparseScorer::SparseScorer(const Component& component, Arena& arena) {
  Scratch scratch;
  root_ = round_filter(on_codes(component.root, component.root.rows, component.root.cols, scratch), 0, arena);
  for (const Part& part : component.parts) {
    const FeatureMap scaled = on_codes(part.filter, kPartSide, kPartSide, scratch);
    SumRange pairs[kChannels / 2];
    for (int i = 0; i < int(scaled.size()); ++i) {
      pairs[i % kChannels / 2].add(scaled.data[i], ByteMap::largest_code(i % kChannels));
    }
    float least_unit = 0, square = 0;
    for (const SumRange& pair : pairs) least_unit = std::max(least_unit, pair.least_unit());
    for (std::size_t i = 0; i < part.filter.size(); ++i) square += part.filter.data[i] * part.filter.data[i];
    const ByteFilter filter = round_filter(scaled, std::max(least_unit, 1e-12f), arena);
    const float budget = kMoveBudget * std::sqrt(square);
    BytePart& rounded =
        parts_.emplace_back(BytePart{filter, resting_cell(part.anchor_y), resting_cell(part.anchor_x), {}, {}});
    for (const MoveRange range : {kShortMoves, kAllMoves}) {
      const int most = range == kShortMoves ? 1 : 2 * kMaxShift;
      rounded.down[range] = affordable_moves(part.cost.dy2, part.cost.dy, budget, most, filter.unit);
      rounded.across[range] = affordable_moves(part.cost.dx2, part.cost.dx, budget, most, filter.unit);
    }
  }
}

Moves SparseScorer::affordable_moves(float quadratic, float linear, float budget, int most, float unit) {
  const auto gain = [&](int move) { return deformation_gain(quadratic, linear, -move); };
  int best = 0;
  for (int move = -kMaxShift; move <= kMaxShift; ++move) best = gain(move) > gain(best) ? move : best;
  int first = std::max(best - most, -kMaxShift), last = std::min(best + most, kMaxShift);
  while (first < best && gain(first) < gain(best) - budget) ++first;
  while (last > best && gain(last) < gain(best) - budget) --last;
  Moves moves{first, last + 1 - first, {}};
  for (int i = 0; i < moves.count; ++i) moves.gains[i] = gain(first + i) / unit;
  return moves;
}

void SparseScorer::score(const BytePair& levels, Rect area, MoveRange range, Scores& scores) const {
  const int rows = height(area), cols = width(area);
  scores.area = area;

  const ByteCells under = levels.roots.cells(
      {area.top, area.left, area.bottom + root_.rows - 1, area.right + root_.row_cells() - 1}, scores.spare);
  const std::uint8_t* corners[kSparseRows * kSparseCols];
  for (int y = 0, i = 0; y < rows; ++y) {
    for (int x = 0; x < cols; ++x) corners[i++] = under.data + y * under.row_stride + x * kChannels;
  }
  root_.respond(corners, rows * cols, under.row_stride, scores.values);

  const ByteKernels& kernels = byte_kernels();
  float* responses = &scores.responses[0][0];
  for (const BytePart& part : parts_) {
    const Moves &down = part.down[range], &across = part.across[range];
    const int top = 2 * area.top + part.rest_y + down.first, tried_rows = 2 * (rows - 1) + down.count;
    const int left = 2 * area.left + part.rest_x + across.first, tried_cols = 2 * (cols - 1) + across.count;
    const ByteCells cells = levels.parts.cells(
        {top, left, top + tried_rows + kPartSide - 1, left + tried_cols + kPartSide - 1}, scores.spare);
    kernels.correlate(cells, part.filter.weights, tried_rows, tried_cols, responses);
    const Rect allowed = shifted(levels.part_positions, -top, -left);
    if (!contains(allowed, 0, 0) || !contains(allowed, tried_rows - 1, tried_cols - 1)) {
      for (int i = 0; i < tried_cols * kResponseStride; ++i) {
        if (!contains(allowed, i % kResponseStride, i / kResponseStride)) responses[i] = kNever;
      }
    }
    kernels.add_best(responses, down, across, rows, cols, part.filter.unit, scores.values);
    responses += kResponsesSize;
  }
}

Shifts SparseScorer::place_parts(const Scores& scores, int y, int x) const {
  Shifts shifts{};
  const float* responses =
      &scores.responses[0][0] + 2 * (x - scores.area.left) * kResponseStride + 2 * (y - scores.area.top);
  for (std::size_t p = 0; p < parts_.size(); ++p, responses += kResponsesSize) {
    const Moves &down = parts_[p].down[kAllMoves], &across = parts_[p].across[kAllMoves];
    float best = kNever;
    int best_at = 0;
    for (int t = 0; t < across.count; ++t) {
      for (int s = 0; s < down.count; ++s) {
        const float value = responses[t * kResponseStride + s] + across.gains[t] + down.gains[s];
        best_at = value > best ? t * kResponseStride + s : best_at;
        best = std::max(best, value);
      }
    }
    shifts[p] = {std::int8_t(-across.first - best_at / kResponseStride),
                 std::int8_t(-down.first - best_at % kResponseStride)};
  }
  return shifts;
}

}  // namespace levan
