#include "detect/cascade/prefilter.hpp"

#include <numeric>

namespace levan {
namespace {

constexpr int kOverhang = 1;  // of a window's centre, in cells

// Finds the peaks of fine filters' responses on one level, taking as few responses as it can. Its lists are filled
// without branches, since which positions pass cannot be predicted.
class PeakFinder {
 public:
  PeakFinder(ProjectedMap cells, Rect area, Arena& arena) : cells_(cells), stride_(width(area)) {
    const std::size_t size = std::size_t(height(area)) * stride_;
    float* responses = arena.take<float>(size);
    std::fill_n(responses, size, kNever);
    origin_ = responses - area.top * stride_ - area.left;
    tried_ = arena.take<Position>(size);
    summits_ = arena.take<Position>(size);
  }

  // Replaces `positions` by the peaks above `bar` within `area` that can be reached from them, by way of responses that
  // lack at most `slack` of it.
  void climb(const ByteFilter& filter, Rect area, float bar, float slack, std::vector<Position>& positions) const {
    Position* tried_end = std::copy(positions.begin(), positions.end(), tried_);
    Position* summits_end = summits_;
    for (Position *first = tried_, *end; first != tried_end; first = end) {
      end = tried_end;
      respond(filter, first, end);
      const Position* first_summit = summits_end;
      summits_end = copy_peaks(first, end, bar - slack, summits_end);
      for (const Position* summit = first_summit; summit != summits_end; ++summit) {
        for (const Position at : beside(*summit)) {
          const bool is_new = (at.y >= area.top) & (at.y < area.bottom) & (at.x >= area.left) & (at.x < area.right) &
                              (*response(at) == kNever);
          *response(at) = std::max(*response(at), kPendingIf[is_new]);
          *tried_end = at;
          tried_end += is_new;
        }
      }
    }
    positions.assign(summits_, copy_peaks(summits_, summits_end, bar, summits_));
    for (const Position* at = tried_; at != tried_end; ++at) *response(*at) = kNever;
  }

 private:
  static constexpr float kPendingIf[2] = {kNever, std::numeric_limits<float>::lowest()};

  float* response(Position at) const { return origin_ + at.y * stride_ + at.x; }

  // A fine filter starts one cell before the root.
  void respond(const ByteFilter& filter, const Position* first, const Position* end) const {
    constexpr std::ptrdiff_t kBatch = 64;
    const std::uint8_t* corners[kBatch];
    float values[kBatch];
    for (int count; first != end; first += count) {
      count = int(std::min(kBatch, end - first));
      for (int i = 0; i < count; ++i) corners[i] = cells_.cell(first[i].y - 1, first[i].x - 1);
      filter.respond(corners, count, cells_.row_stride, values);
      for (int i = 0; i < count; ++i) *response(first[i]) = values[i];
    }
  }

  // Copies the positions whose response is at least `bar` and that of each neighbour. Returns the end of the copies.
  Position* copy_peaks(const Position* first, const Position* end, float bar, Position* peaks) const {
    const auto row_best = [](const float* centre) { return std::max(std::max(centre[-1], centre[1]), centre[0]); };
    for (; first != end; ++first) {
      const float* centre = response(*first);
      const float best =
          std::max(std::max(row_best(centre - stride_), row_best(centre + stride_)), std::max(row_best(centre), bar));
      *peaks = *first;
      peaks += *centre >= best;
    }
    return peaks;
  }

  ProjectedMap cells_;
  std::ptrdiff_t stride_;
  float* origin_;  // of the responses, which are kNever where none has been taken
  Position *tried_, *summits_;
};

}  // namespace

Prefilter::Prefilter(const std::vector<Cascade>& cascades, Arena& arena) {
  for (const Cascade& cascade : cascades) {
    const FeatureMap coarse = cascade.coarse;
    const ByteFilter fine = round_filter(cascade.fine, 0, arena);
    const Position lead{coarse.rows * kPatchSide > fine.rows - 2, coarse.cols * kPatchSide > fine.cols - 2};
    entries_.push_back({cascade, fine, fine.response_to(kZeroCode), lead});
  }
  // A panel is as large as its largest filter, so it takes filters of like shape.
  std::vector<int> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
    const FeatureMap one = entries_[a].cascade.coarse, other = entries_[b].cascade.coarse;
    return std::pair(-one.rows, one.cols) < std::pair(-other.rows, other.cols);
  });
  for (auto first = order.begin(); first != order.end(); first += groups_.back().members.size()) {
    const std::vector<int> members(first, first + std::min<std::ptrdiff_t>(kPanelFilters, order.end() - first));
    std::vector<FeatureMap> filters;
    for (const int member : members) filters.push_back(entries_[member].cascade.coarse);
    groups_.push_back({Panel(filters, kPatchSide, arena), members});
  }
}

void Prefilter::run(const Projector& projector, const ByteMap& roots, const ByteMap& parts,
                    const std::vector<Search>& searches, const Checkpoint& checkpoint, Arena& arena,
                    const Report& report) const {
  const Rect centres = grown({0, 0, roots.rows(), roots.cols()}, kOverhang);
  std::vector<Task> tasks;
  tasks.reserve(entries_.size());
  Rect read{};  // the projected cells that any filter reads
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const auto& [cascade, fine, fine_at_zero, lead] = entries_[i];
    const Rect area = intersection(searches[i].area, shifted(centres, 1 - fine.rows / 2, 1 - fine.cols / 2));
    tasks.push_back({area, cascade.fine_bar.at(searches[i].excess)});
    if (is_empty(area)) continue;
    read = covering(read, {area.top - 1, area.left - 1, area.bottom + fine.rows, area.right + fine.row_cells()});
  }
  if (is_empty(read)) return;
  for (const Group& group : groups_) {
    const Rect area = panel_area(group, tasks);
    const int rows = group.panel.weights.rows * kPatchSide, cols = group.panel.weights.cols * kPatchSide;
    if (!is_empty(area)) read = covering(read, {area.top, area.left, area.bottom + rows, area.right + cols});
  }

  const auto [cells, patches] = projector.project(roots, parts, read, arena);
  const PeakFinder finder(cells, read, arena);
  std::vector<Position> positions[kPanelFilters];
  for (const Group& group : groups_) {
    checkpoint();
    pass_coarse(group, tasks, patches, arena, positions);
    for (std::size_t lane = 0; lane < group.members.size(); ++lane) {
      if (positions[lane].empty()) continue;
      const int member = group.members[lane];
      const Entry& entry = entries_[member];
      const float bar = tasks[member].bar + entry.fine_at_zero;
      finder.climb(entry.fine, tasks[member].area, bar, entry.cascade.peak_slack, positions[lane]);
      if (!positions[lane].empty()) report(member, positions[lane]);
    }
  }
}

// It starts on a square of the chequerboard and takes in each window's neighbours, so a component's peaks do not depend
// on those that share its panel.
Rect Prefilter::panel_area(const Group& group, const std::vector<Task>& tasks) const {
  Rect area{};
  for (const int member : group.members) {
    area = covering(area, shifted(tasks[member].area, -entries_[member].lead.y, -entries_[member].lead.x));
  }
  if (is_empty(area)) return area;
  area = grown(area, 1);
  area.left -= (area.top + area.left) & 1;
  return area;
}

void Prefilter::pass_coarse(const Group& group, const std::vector<Task>& tasks, const ProjectedMap& patches,
                            Arena& arena, std::vector<Position>* positions) const {
  std::int32_t bars[kPanelFilters], tolerances[kPanelFilters] = {};
  std::fill_n(bars, kPanelFilters, INT32_MAX);
  for (std::size_t lane = 0; lane < group.members.size(); ++lane) {
    const auto as_sum = [&](float response) {
      constexpr float kLargest = 1e9f;  // so that differences fit 32 bits
      return std::int32_t(std::max(-kLargest, std::min(kLargest, response / group.panel.units[lane])));
    };
    const Cascade& cascade = entries_[group.members[lane]].cascade;
    const float bar = cascade.coarse_share * tasks[group.members[lane]].bar - cascade.coarse_slack;
    bars[lane] = as_sum(bar - group.panel.offsets[lane]);
    tolerances[lane] = 1 + as_sum(cascade.coarse_tolerance);  // ties pass
    positions[lane].clear();
  }
  const Rect area = panel_area(group, tasks);
  if (is_empty(area)) return;

  const Arena::Mark start = arena.mark();
  const int count = (width(area) + 1) / 2, row_size = (count + 2 * kPanelCols) * kPanelFilters;
  std::int32_t* ring = arena.zeros<std::int32_t>(4 * std::size_t(row_size));
  const auto sums = [&](int row) { return ring + std::size_t(row % 4) * row_size + kPanelFilters; };
  Passed* passed = arena.take<Passed>(row_size);
  const ByteKernels& kernels = byte_kernels();
  static_assert(kPanelRows == 2);
  for (int top = 0; top < height(area); top += kPanelRows) {
    kernels.estimate(patches.from(area.top + top, area.left), count, group.panel.weights, sums(top), sums(top + 1));
    for (int row = top - 1; top > 0 && row <= top; ++row) {
      const int is_odd = row % 2, left_neighbour = (is_odd - 1) * kPanelFilters;
      const int found = kernels.find_peaks(sums(row - 1) + left_neighbour, sums(row), sums(row + 1) + left_neighbour,
                                           count, bars, tolerances, passed);
      for (const Passed* one = passed; one != passed + found; ++one) {
        const int member = group.members[one->filter];
        const Position lead = entries_[member].lead;
        const Position root{area.top + row + lead.y, area.left + 2 * one->position + is_odd + lead.x};
        if (contains(tasks[member].area, root.y, root.x)) positions[one->filter].push_back(root);
      }
    }
  }
  arena.rewind(start);
}

}  // namespace levan
