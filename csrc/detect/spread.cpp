#include "detect/spread.hpp"

#include <cmath>
#include <unordered_set>
#include <utility>

namespace levan {
namespace {

// Positions to score, and the best score among the windows that led to them.
struct Lead {
  Rect area;
  float best;
};

// Joins leads of one position each into small rectangles, within which parts share their responses.
std::vector<Lead> join(std::vector<Lead>& leads) {
  std::sort(leads.begin(), leads.end(), [](const Lead& a, const Lead& b) {
    return std::pair(a.area.top, a.area.left) < std::pair(b.area.top, b.area.left);
  });
  std::vector<Lead> joined;
  std::size_t open = 0;  // those before this one cannot reach the current row
  for (const Lead& lead : leads) {
    const Rect cell = lead.area;
    while (open < joined.size() && joined[open].area.top + kSpotRows <= cell.top) ++open;
    const auto has_room = [&](const Lead& other) {
      const Rect area = other.area, both = covering(area, cell);
      return both.right - both.left <= kSpotCols && cell.right >= area.left && cell.left <= area.right &&
             cell.top <= area.bottom;
    };
    const auto other = std::find_if(joined.begin() + open, joined.end(), has_room);
    if (other == joined.end()) {
      joined.push_back(lead);
    } else {
      *other = {covering(other->area, cell), std::max(other->best, lead.best)};
    }
  }
  return joined;
}

Rect one_cell(int y, int x) { return {y, x, y + 1, x + 1}; }

std::uint64_t key(int level, int y, int x) {
  return std::uint64_t(level) << 52 | std::uint64_t(y + 1024) << 26 | std::uint64_t(x + 1024);
}

// Calls visit(level, y, x) for the four windows beside this one, and for the nearest on each neighbouring level.
template <class Visit>
void for_neighbours(const Star& star, const std::vector<Ground>& grounds, int level, int y, int x, Visit visit) {
  for (const int step : {-1, 1}) {
    visit(level, y + step, x);
    visit(level, y, x + step);
    if (level + step < 0 || level + step >= int(grounds.size())) continue;
    const auto same_centre = [&](int first, int length) {
      const double half = 1 + length / 2.0;
      return int(std::lround((first + half) * grounds[level].cell / grounds[level + step].cell - half));
    };
    visit(level + step, same_centre(y, star.root.rows), same_centre(x, star.root.cols));
  }
}

}  // namespace

void spread(const Star& star, const ByteStar& bytes, Spreading rules, const std::vector<Ground>& grounds,
            float threshold, const Checkpoint& checkpoint, const Report& report) {
  const auto warm = [&](const Ground& ground) { return std::max(rules.least + ground.bias, threshold - rules.warmth); };
  std::vector<std::vector<Lead>> pending(grounds.size());
  ByteStar::Spot spot;
  for (std::size_t level = 0; level < grounds.size(); ++level) {
    const Ground& ground = grounds[level];
    if (!ground.seeds.empty()) checkpoint();
    for (const auto [y, x] : ground.seeds) {
      bytes.score(ground.maps, one_cell(y, x), ByteStar::kShortMoves, spot);
      if (spot.at(y, x) + ground.bias > warm(ground) - rules.allowance)
        pending[level].push_back({one_cell(y, x), kNever});
    }
  }

  std::unordered_set<std::uint64_t> scored;
  for (int level = 0; level < int(grounds.size());) {
    std::vector<Lead> leads = std::exchange(pending[level], {});
    const auto is_done = [&](const Lead& lead) { return scored.count(key(level, lead.area.top, lead.area.left)); };
    leads.erase(std::remove_if(leads.begin(), leads.end(), is_done), leads.end());
    if (!leads.empty()) checkpoint();
    const Ground& ground = grounds[level];
    for (Lead lead : join(leads)) {
      const int rows = lead.area.bottom - lead.area.top, cols = lead.area.right - lead.area.left;
      bytes.score(ground.maps, lead.area, ByteStar::kAllMoves, spot);
      for (int i = 0; i < rows * cols; ++i)
        lead.best = std::max(lead.best, spot.at(lead.area.top + i / cols, lead.area.left + i % cols) + ground.bias);
      for (int i = 0; i < rows * cols; ++i) {
        const int y = lead.area.top + i / cols, x = lead.area.left + i % cols;
        const float score = spot.at(y, x) + ground.bias;
        if (!scored.insert(key(level, y, x)).second) continue;
        if (score > threshold) report({score, level, 0, 0, y, x}, bytes.place_parts(spot, y, x));
        if (!(score > warm(ground) && score >= lead.best - rules.depth)) continue;
        for_neighbours(star, grounds, level, y, x, [&](int other, int row, int col) {
          if (contains(grounds[other].area, row, col)) pending[other].push_back({one_cell(row, col), lead.best});
        });
      }
    }
    level = leads.empty() ? level + 1 : std::max(level - 1, 0);
  }
}

void score_seeds(const ByteStar& bytes, const std::vector<Ground>& grounds, float threshold, const Report& report) {
  ByteStar::Spot spot;
  for (int level = 0; level < int(grounds.size()); ++level) {
    std::vector<Lead> leads;
    for (const auto [y, x] : grounds[level].seeds) leads.push_back({one_cell(y, x), kNever});
    for (const Lead& lead : join(leads)) {
      bytes.score(grounds[level].maps, lead.area, ByteStar::kAllMoves, spot);
      for (int y = lead.area.top; y < lead.area.bottom; ++y) {
        for (int x = lead.area.left; x < lead.area.right; ++x) {
          const float score = spot.at(y, x) + grounds[level].bias;
          if (score > threshold) report({score, level, 0, 0, y, x}, bytes.place_parts(spot, y, x));
        }
      }
    }
  }
}

}  // namespace levan
