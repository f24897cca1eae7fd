#include "detect/cascade/prefilter.hpp"

#include <numeric>

#include "detect/fft/responses.hpp"

namespace levan {
namespace {

constexpr int kOverhang = 1;  // of a window's centre, in cells

// How many cells before the root the coarse filter starts.
int lead(int coarse_cells, int fine_cells) { return coarse_cells * kPatchSide > fine_cells - 2; }

// Keeps the positions whose fine response is above the bar, and not below that of a neighbour among them.
// `responses` holds kNever before and after.
void keep_peaks(const ByteFilter& fine, float bar, const ProjectedMap& cells, ScoreMap& responses,
                std::vector<Prefilter::Position>& positions) {
  for (const auto [y, x] : positions) responses.at(y, x) = fine.response(cells.from(y - 1, x - 1));
  std::vector<Prefilter::Position> peaks;
  for (const auto [y, x] : positions) {
    const float response = responses.at(y, x);
    if (!(response > bar)) continue;
    float best = response;
    for (int i = 0; i < 9; ++i) best = std::max(best, responses.at(y + i / 3 - 1, x + i % 3 - 1));
    if (response == best) peaks.push_back({y, x});
  }
  for (const auto [y, x] : positions) responses.at(y, x) = kNever;
  positions = std::move(peaks);
}

}  // namespace

Prefilter::Prefilter(const std::vector<Estimator>& estimators, Arena& arena) {
  for (const Estimator& estimator : estimators) {
    const ByteFilter fine = round_filter(estimator.fine, 0, arena);
    entries_.push_back({estimator, fine, fine.response_to(kZeroCode)});
    border_ = std::max(border_, std::max(fine.rows, fine.cols) + kOverhang + 1);
  }
  // A panel is as large as its largest filter, so it takes filters of like shape.
  std::vector<int> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    const FeatureMap one = estimators[a].coarse, other = estimators[b].coarse;
    return one.rows * other.cols < other.rows * one.cols;
  });
  for (auto first = order.begin(); first != order.end(); first += groups_.back().components.size()) {
    const std::vector<int> components(first, first + std::min<std::ptrdiff_t>(kPanelFilters, order.end() - first));
    std::vector<FeatureMap> filters;
    for (const int component : components) filters.push_back(estimators[component].coarse);
    groups_.push_back({Panel(filters, kPatchSide, arena), components});
  }
}

std::vector<std::vector<Prefilter::Position>> Prefilter::run(const Projector::Projections& projections,
                                                             FeatureMap level, const std::vector<Search>& searches,
                                                             const Checkpoint& checkpoint, Arena& arena) const {
  std::vector<std::vector<Position>> positions(entries_.size());
  ScoreMap estimates(Rect{-border_, -border_, level.rows + border_, level.cols + border_}, kNever, arena);
  Passed* passed = arena.take<Passed>(std::size_t(level.cols + 2 * border_) * kPanelRows * kPanelFilters);
  const Rect centres{-kOverhang, -kOverhang, level.rows + kOverhang, level.cols + kOverhang};
  for (const Group& group : groups_) {
    checkpoint();
    struct Lane {
      Rect area;  // of the panel's top left cell
      int lead_y, lead_x;
      float bar;
    } lanes[kPanelFilters] = {};
    std::int32_t bars[kPanelFilters];
    std::fill_n(bars, kPanelFilters, INT32_MAX);
    Rect all{};
    for (int i = 0; i < int(group.components.size()); ++i) {
      const Entry& entry = entries_[group.components[i]];
      const Search& search = searches[group.components[i]];
      const auto& [fine, coarse, least, headroom, share, slack] = entry.estimator;
      const Rect area = intersection(search.area, shifted(centres, 1 - fine.rows / 2, 1 - fine.cols / 2));
      if (is_empty(area)) continue;
      const int lead_y = lead(coarse.rows, fine.rows), lead_x = lead(coarse.cols, fine.cols);
      const float bar = std::max(least, search.threshold - headroom);
      lanes[i] = {shifted(area, -lead_y, -lead_x), lead_y, lead_x, bar + entry.fine_at_zero};
      bars[i] = std::int32_t(
          std::max(-2e9f, std::min(2e9f, (share * bar - slack - group.panel.offsets[i]) / group.panel.units[i])));
      all = covering(all, lanes[i].area);
    }
    for (int top = all.top; top < all.bottom; top += kPanelRows) {
      const ByteCells patches = projections.patches.from(top, all.left);
      const int count = byte_kernels().prefilter(patches, all.right - all.left, group.panel.weights, bars, passed);
      for (const Passed* one = passed; one != passed + count; ++one) {
        const Lane& lane = lanes[one->filter];
        if (!contains(lane.area, top + one->row, all.left + one->x)) continue;
        positions[group.components[one->filter]].push_back(
            {top + one->row + lane.lead_y, all.left + one->x + lane.lead_x});
      }
    }
    for (int i = 0; i < int(group.components.size()); ++i) {
      keep_peaks(entries_[group.components[i]].fine, lanes[i].bar, projections.cells, estimates,
                 positions[group.components[i]]);
    }
  }
  return positions;
}

}  // namespace levan
