#include "detect/screen.hpp"

#include <numeric>

#include "detect/springs.hpp"

namespace levan {
namespace {

constexpr int kOverhang = 1;  // of a window's centre, in cells

// How many cells before the root the rough filter starts.
int lead(int rough_cells, int close_cells) { return rough_cells * kPatchSide > close_cells - 2; }

// Keeps the positions whose close response is above the bar, and not below that of a neighbour among them.
// `responses` holds kNever before and after.
void keep_peaks(const ByteFilter& close, float bar, const Sketch& cells, ScoreMap& responses,
                std::vector<Screen::Position>& positions) {
  for (const auto [y, x] : positions) responses.at(y, x) = close.response(cells.from(y - 1, x - 1));
  std::vector<Screen::Position> peaks;
  for (const auto [y, x] : positions) {
    const float own = responses.at(y, x);
    if (!(own > bar)) continue;
    float best = own;
    for (int i = 0; i < 9; ++i) best = std::max(best, responses.at(y + i / 3 - 1, x + i % 3 - 1));
    if (own == best) peaks.push_back({y, x});
  }
  for (const auto [y, x] : positions) responses.at(y, x) = kNever;
  positions = std::move(peaks);
}

}  // namespace

Screen::Screen(const std::vector<Estimator>& estimators, Arena& arena) {
  for (const Estimator& estimator : estimators) {
    const ByteFilter close = round_filter(estimator.close, 0, arena);
    entries_.push_back({estimator, close, close.response_to(kSketchZero)});
    border_ = std::max(border_, std::max(close.rows, close.cols) + kOverhang + 1);
  }
  // A panel is as large as its largest filter, so it takes filters of like shape.
  std::vector<int> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    const FeatureMap one = estimators[a].rough, other = estimators[b].rough;
    return one.rows * other.cols < other.rows * one.cols;
  });
  for (auto first = order.begin(); first != order.end(); first += groups_.back().stars.size()) {
    const std::vector<int> stars(first, first + std::min<std::ptrdiff_t>(kScreenFilters, order.end() - first));
    std::vector<FeatureMap> filters;
    for (const int star : stars) filters.push_back(estimators[star].rough);
    groups_.push_back({Panel(filters, kPatchSide, arena), stars});
  }
}

std::vector<std::vector<Screen::Position>> Screen::run(const Sketcher::Sketches& sketches, FeatureMap level,
                                                       const std::vector<Search>& searches,
                                                       const Checkpoint& checkpoint, Arena& arena) const {
  std::vector<std::vector<Position>> positions(entries_.size());
  ScoreMap estimates(Rect{-border_, -border_, level.rows + border_, level.cols + border_}, kNever, arena);
  Passed* passed = arena.take<Passed>(std::size_t(level.cols + 2 * border_) * kScreenRows * kScreenFilters);
  const Rect centres{-kOverhang, -kOverhang, level.rows + kOverhang, level.cols + kOverhang};
  for (const Group& group : groups_) {
    checkpoint();
    struct Lane {
      Rect area;  // of the panel's top left cell
      int lead_y, lead_x;
      float bar;
    } lanes[kScreenFilters] = {};
    std::int32_t bars[kScreenFilters];
    std::fill_n(bars, kScreenFilters, INT32_MAX);
    Rect all{};
    for (int i = 0; i < int(group.stars.size()); ++i) {
      const Entry& entry = entries_[group.stars[i]];
      const Search& search = searches[group.stars[i]];
      const auto& [close, rough, least, headroom, share, slack] = entry.estimator;
      const Rect area = common(search.area, shifted(centres, 1 - close.rows / 2, 1 - close.cols / 2));
      if (is_empty(area)) continue;
      const int lead_y = lead(rough.rows, close.rows), lead_x = lead(rough.cols, close.cols);
      const float bar = std::max(least, search.threshold - headroom);
      lanes[i] = {shifted(area, -lead_y, -lead_x), lead_y, lead_x, bar + entry.close_at_zero};
      bars[i] = std::int32_t(
          std::max(-2e9f, std::min(2e9f, (share * bar - slack - group.panel.offsets[i]) / group.panel.units[i])));
      all = covering(all, lanes[i].area);
    }
    for (int top = all.top; top < all.bottom; top += kScreenRows) {
      const ByteCells patches = sketches.patches.from(top, all.left);
      const int count = byte_kernels().screen(patches, all.right - all.left, group.panel.weights, bars, passed);
      for (const Passed* one = passed; one != passed + count; ++one) {
        const Lane& lane = lanes[one->filter];
        if (!contains(lane.area, top + one->row, all.left + one->x)) continue;
        positions[group.stars[one->filter]].push_back({top + one->row + lane.lead_y, all.left + one->x + lane.lead_x});
      }
    }
    for (int i = 0; i < int(group.stars.size()); ++i) {
      keep_peaks(entries_[group.stars[i]].close, lanes[i].bar, sketches.cells, estimates, positions[group.stars[i]]);
    }
  }
  return positions;
}

}  // namespace levan
