#include "detect/windows/window_scanner.hpp"

#include <cmath>
#include <limits>

#include "detect/nms.hpp"
#include "runtime/arena.hpp"

namespace levan {
namespace {

constexpr int kAllBins = kSideBins * kSideBins;
constexpr float kLowest = -std::numeric_limits<float>::infinity();

// Each cell's response to each bin of the filter, as (bin's row, cell's row, bin's column, cell's column).
const float* bin_responses(const ChannelMap& map, const float* weights, Arena& arena) {
  const std::size_t cells = std::size_t(map.rows) * map.cols;
  float* by_channel = arena.take<float>(std::size_t(map.channels) * kAllBins);
  for (int bin = 0; bin < kAllBins; ++bin) {
    for (int c = 0; c < map.channels; ++c) by_channel[c * kAllBins + bin] = weights[bin * map.channels + c];
  }
  float* by_cell = arena.take<float>(cells * kAllBins);
  product_kernels().multiply(map.data, by_channel, nullptr, kLowest, int(cells), map.channels, kAllBins, by_cell);
  float* const responses = arena.take<float>(cells * kAllBins);
  float* next = responses;
  for (int i = 0; i < kSideBins; ++i) {
    for (std::size_t y = 0; y < std::size_t(map.rows); ++y) {
      for (int j = 0; j < kSideBins; ++j) {
        for (int x = 0; x < map.cols; ++x) *next++ = by_cell[(y * map.cols + x) * kAllBins + i * kSideBins + j];
      }
    }
  }
  return responses;
}

// The responses pooled over each span of rows, as (bin's column, cell's column, span).
const float* pool_down(const Spans& down, const float* responses, int cols, Arena& arena) {
  constexpr int kBlock = 16;  // spans that are transposed together, so that whole cache lines are written
  const int count = int(down.spans.size()), width = kSideBins * cols;
  float* pooled = arena.take<float>(std::size_t(width) * count);
  float* block = arena.take<float>(std::size_t(width) * kBlock);
  for (int first = 0; first < count; first += kBlock) {
    const int size = std::min(kBlock, count - first);
    for (int s = 0; s < size; ++s) down.pool(first + s, responses, width, block + s * width);
    for (int k = 0; k < width; ++k) {
      for (int s = 0; s < size; ++s) pooled[std::size_t(k) * count + first + s] = block[s * width + k];
    }
  }
  return pooled;
}

// Drops the placements, given best first, that a better one all but repeats.
void keep_distinct(std::vector<Placement>& placements, std::size_t limit) {
  std::vector<Box> windows;
  for (const Placement& placement : placements) windows.push_back(placement.window);
  constexpr double kAnyCover = std::numeric_limits<double>::infinity();
  std::vector<Placement> kept;
  for (const int index : nms(windows, std::vector<int>(windows.size()), kAnyCover, kDistinctOverlap)) {
    if (kept.size() < limit) kept.push_back(std::move(placements[index]));
  }
  placements = std::move(kept);
}

}  // namespace

Spans::Spans(int cells, std::vector<double> given) : cells(cells), lengths(std::move(given)), first_tap_{0} {
  for (int index = 0; index < int(lengths.size()); ++index) {
    first_span.push_back(int(spans.size()));
    const double length = lengths[index], room = cells - length;
    const int steps = int(std::ceil(room / std::max(kStrideShare * length, kLeastStride)));
    for (int step = 0; step <= steps; ++step) {
      const double start = steps ? room * step / steps : 0;
      spans.push_back({start, start + length, index});
      for (int bin = 0; bin < kSideBins; ++bin) add_bin_taps(start, start + length, bin, cells, bin * cells, taps_);
      first_tap_.push_back(taps_.size());
    }
  }
  first_span.push_back(int(spans.size()));
}

void Spans::pool(int span, const float* matrix, int cols, float* pooled) const {
  const int count = int(first_tap_[span + 1] - first_tap_[span]);
  product_kernels().weighted_sum(matrix, cols, taps_.data() + first_tap_[span], count, pooled);
}

std::vector<Placement> WindowScanner::scan(const ChannelMap& map, const WindowFilter& filter, double cell_width,
                                           double cell_height, const Query& query, int model) const {
  Scratch arena;
  const float* pooled = pool_down(down, bin_responses(map, filter.weights, arena), map.cols, arena);
  const int n_heights = int(down.lengths.size()), n_widths = int(across.lengths.size()),
            n_down = int(down.spans.size());
  const float threshold = query.bounds[model].threshold;
  const auto window_at = [&](int y, int x) {
    const Spans::Span &rows = down.spans[y], &cols = across.spans[x];
    return Box{cols.start * cell_width, rows.start * cell_height, cols.end * cell_width, rows.end * cell_height};
  };

  std::vector<Placement> found;
  const Arena::Mark mark = arena.mark();
  for (int w = 0; w < n_widths; ++w, arena.rewind(mark)) {
    const int left = across.first_span[w], right = across.first_span[w + 1];
    float* scores = arena.take<float>(std::size_t(right - left) * n_down);  // before the bias
    const auto column = [&](int x) { return scores + std::size_t(x - left) * n_down; };
    for (int x = left; x < right; ++x) across.pool(x, pooled, n_down, column(x));

    for (int h = 0; h < n_heights; ++h) {
      if (!may_answer(query, model, across.lengths[w] * cell_width, down.lengths[h] * cell_height)) continue;
      const int top = down.first_span[h], bottom = down.first_span[h + 1];
      const auto is_peak = [&](int y, int x) {
        const auto beats = [&](int v, int u) {
          const bool exists = v >= top && v < bottom && u >= left && u < right;
          return exists && column(u)[v] > column(x)[y] && allows(query, window_at(v, u));
        };
        return !beats(y - 1, x) && !beats(y + 1, x) && !beats(y, x - 1) && !beats(y, x + 1);
      };
      const float bias = filter.biases[h * n_widths + w], floor = threshold - bias;
      const auto next_above = product_kernels().next_above;
      for (int x = left; x < right; ++x) {
        for (int y = top; (y = next_above(column(x), y, bottom, floor)) < bottom; ++y) {
          const float score = column(x)[y] + bias;
          if (score > threshold && std::isfinite(score) && is_peak(y, x) && allows(query, window_at(y, x))) {
            found.push_back({score, model, 0, 0, 0, y, x, cell_width, window_at(y, x), {}, {}});
          }
        }
      }
    }
  }
  std::stable_sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.score > b.score; });
  keep_distinct(found, query.latent ? std::min<std::size_t>(query.limit, 1) : query.limit);
  return found;
}

}  // namespace levan
