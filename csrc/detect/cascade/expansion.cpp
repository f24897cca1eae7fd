#include "detect/cascade/expansion.hpp"

#include <cmath>
#include <unordered_set>
#include <utility>

namespace levan {
namespace {

// Positions to score, and the best score among the windows that led to them.
struct Candidate {
  Rect area;
  float best;
};

// Joins candidates of one position each into small rectangles, within which parts share their responses.
std::vector<Candidate> join(std::vector<Candidate>& candidates) {
  std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return std::pair(a.area.top, a.area.left) < std::pair(b.area.top, b.area.left);
  });
  std::vector<Candidate> joined;
  std::size_t open = 0;  // those before this one cannot reach the current row
  for (const Candidate& candidate : candidates) {
    const Rect cell = candidate.area;
    while (open < joined.size() && joined[open].area.top + kSparseRows <= cell.top) ++open;
    const auto has_room = [&](const Candidate& other) {
      const Rect area = other.area, both = covering(area, cell);
      return both.right - both.left <= kSparseCols && cell.right >= area.left && cell.left <= area.right &&
             cell.top <= area.bottom;
    };
    const auto other = std::find_if(joined.begin() + open, joined.end(), has_room);
    if (other == joined.end()) {
      joined.push_back(candidate);
    } else {
      *other = {covering(other->area, cell), std::max(other->best, candidate.best)};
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
void for_neighbours(const Component& component, const std::vector<SearchLevel>& levels, int level, int y, int x,
                    Visit visit) {
  for (const int step : {-1, 1}) {
    visit(level, y + step, x);
    visit(level, y, x + step);
    if (level + step < 0 || level + step >= int(levels.size())) continue;
    const auto same_centre = [&](int first, int length) {
      const double half = 1 + length / 2.0;
      return int(std::lround((first + half) * levels[level].cell / levels[level + step].cell - half));
    };
    visit(level + step, same_centre(y, component.root.rows), same_centre(x, component.root.cols));
  }
}

}  // namespace

void expand(const Component& component, const SparseScorer& bytes, Expansion rules,
            const std::vector<SearchLevel>& levels, float threshold, const Checkpoint& checkpoint,
            const Report& report) {
  const auto warm = [&](const SearchLevel& searched) {
    return std::max(rules.least + searched.bias, threshold - rules.margin);
  };
  std::vector<std::vector<Candidate>> pending(levels.size());
  SparseScorer::Scores scores;
  for (std::size_t level = 0; level < levels.size(); ++level) {
    const SearchLevel& searched = levels[level];
    if (!searched.seeds.empty()) checkpoint();
    for (const auto [y, x] : searched.seeds) {
      bytes.score(searched.maps, one_cell(y, x), SparseScorer::kShortMoves, scores);
      if (scores.at(y, x) + searched.bias > warm(searched) - rules.deformation_gain)
        pending[level].push_back({one_cell(y, x), kNever});
    }
  }

  std::unordered_set<std::uint64_t> scored;
  for (int level = 0; level < int(levels.size());) {
    std::vector<Candidate> candidates = std::exchange(pending[level], {});
    const auto is_done = [&](const Candidate& candidate) {
      return scored.count(key(level, candidate.area.top, candidate.area.left));
    };
    candidates.erase(std::remove_if(candidates.begin(), candidates.end(), is_done), candidates.end());
    if (!candidates.empty()) checkpoint();
    const SearchLevel& searched = levels[level];
    for (Candidate candidate : join(candidates)) {
      const int rows = candidate.area.bottom - candidate.area.top, cols = candidate.area.right - candidate.area.left;
      bytes.score(searched.maps, candidate.area, SparseScorer::kAllMoves, scores);
      for (int i = 0; i < rows * cols; ++i)
        candidate.best = std::max(
            candidate.best, scores.at(candidate.area.top + i / cols, candidate.area.left + i % cols) + searched.bias);
      for (int i = 0; i < rows * cols; ++i) {
        const int y = candidate.area.top + i / cols, x = candidate.area.left + i % cols;
        const float score = scores.at(y, x) + searched.bias;
        if (!scored.insert(key(level, y, x)).second) continue;
        if (score > threshold) report({score, level, 0, y, x}, bytes.place_parts(scores, y, x));
        if (!(score > warm(searched) && score >= candidate.best - rules.depth)) continue;
        for_neighbours(component, levels, level, y, x, [&](int other, int row, int col) {
          if (contains(levels[other].area, row, col)) pending[other].push_back({one_cell(row, col), candidate.best});
        });
      }
    }
    level = candidates.empty() ? level + 1 : std::max(level - 1, 0);
  }
}

void score_seeds(const SparseScorer& bytes, const std::vector<SearchLevel>& levels, float threshold,
                 const Report& report) {
  SparseScorer::Scores scores;
  for (int level = 0; level < int(levels.size()); ++level) {
    std::vector<Candidate> candidates;
    for (const auto [y, x] : levels[level].seeds) candidates.push_back({one_cell(y, x), kNever});
    for (const Candidate& candidate : join(candidates)) {
      bytes.score(levels[level].maps, candidate.area, SparseScorer::kAllMoves, scores);
      for (int y = candidate.area.top; y < candidate.area.bottom; ++y) {
        for (int x = candidate.area.left; x < candidate.area.right; ++x) {
          const float score = scores.at(y, x) + levels[level].bias;
          if (score > threshold) report({score, level, 0, y, x}, bytes.place_parts(scores, y, x));
        }
      }
    }
  }
}

}  // namespace levan
