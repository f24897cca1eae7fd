#include "detect/fft/standalone.hpp"

namespace levan {

void correlate(FeatureMap features, const std::vector<FeatureMap>& filters, float* output) {
  constexpr std::size_t kFiltersAtOnce = 48;
  Scratch arena;
  const Rect area{0, 0, features.rows - filters[0].rows + 1, features.cols - filters[0].cols + 1};
  const Tiles<float> tiles({{features, grown(area, std::max(filters[0].rows, filters[0].cols))}},
                           filters.size() > kFiltersAtOnce, arena);
  const Arena::Mark start = arena.mark();
  for (std::size_t first = 0; first < filters.size(); first += kFiltersAtOnce, arena.rewind(start)) {
    std::vector<ScoreMap> sums;
    std::vector<FilterBlock> blocks;
    std::vector<Term> terms;
    for (std::size_t i = first; i < std::min(first + kFiltersAtOnce, filters.size()); ++i) {
      sums.emplace_back(area, 0.f, arena);
      for (const FilterBlock& block : split_filter(filters[i])) {
        blocks.push_back(block);
        terms.push_back(term_of(sums.back(), block.top, block.left));
      }
    }
    const FilterBank<float> bank(blocks, arena);
    const Responses responses = bank.prepare(tiles.map(0), area, arena);
    tiles.correlate({{&bank, {responses}}}, arena);
    terms.resize(bank.vectors() * bank.lanes());
    add_terms(responses, terms, nullptr, arena);
    for (const ScoreMap& sum : sums) {
      for (int y = 0; y < area.bottom; ++y)
        output = std::copy_n(sum.data + std::size_t(y) * sum.stride(), area.right, output);
    }
  }
}

// The kernel gives every second row and column, so four lanes take the four parities.
void distance_transform(const float* scores, int rows, int cols, Deformation cost, float* best, int* best_rows,
                        int* best_cols) {
  Scratch arena;
  const int lanes = fourier_kernels().lanes;
  const Rect halves{0, 0, (rows + 1) / 2, (cols + 1) / 2};
  Responses responses{nullptr, DistanceTransform::inputs(halves), lanes, 1};
  responses.data = arena.take<float>(responses.vector_stride());
  DistanceTransform::confine(responses, halves, {0, 0, rows, cols});
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < cols; ++x) std::fill_n(responses.at(0, y, x), lanes, *scores++);
  }
  const DistanceTransform transform({{cost, 0, 0}, {cost, 0, 1}, {cost, 1, 0}, {cost, 1, 1}}, lanes);
  ScoreMap sums[4];
  std::vector<Term> terms(lanes);
  for (int lane = 0; lane < 4; ++lane) {
    sums[lane] = ScoreMap(halves, 0.f, arena);
    terms[lane] = term_of(sums[lane], 0, 0);
  }
  add_terms(responses, terms, transform.gains(), arena);
  DistanceTransform::Move moves[DistanceTransform::kMostMoves];
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < cols; ++x) {
      const int lane = y % 2 * 2 + x % 2;
      transform.best_moves(responses, lane, y / 2, x / 2, 0, moves);
      const Shift shift = moves[0].shift;
      *best++ = sums[lane].at(y / 2, x / 2);
      *best_rows++ = std::clamp(y - shift.y, 0, rows - 1);  // scores of -infinity tie with the outside
      *best_cols++ = std::clamp(x - shift.x, 0, cols - 1);
    }
  }
}

}  // namespace levan
