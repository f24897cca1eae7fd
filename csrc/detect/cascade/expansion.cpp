#include "detect/cascade/expansion.hpp"

#include <cmath>

namespace levan {
namespace {

// Positions to score, and the best score among the windows that led to them.
struct Candidate {
  Rect area;
  float best;
};

// Joins candidates of one position each into small rectangles, within which parts share their responses.
void join(std::vector<Candidate>& candidates, std::vector<Candidate>& joined) {
  std::sort(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
    return std::pair(a.area.top, a.area.left) < std::pair(b.area.top, b.area.left);
  });
  joined.clear();
  std::size_t open = 0;  // those before this one cannot reach the current row
  for (const Candidate& candidate : candidates) {
    const Rect cell = candidate.area;
    while (open < joined.size() && joined[open].area.top + kSparseRows <= cell.top) ++open;
    const auto has_room = [&](const Candidate& other) {
      const bool touches =
          cell.right >= other.area.left && cell.left <= other.area.right && cell.top <= other.area.bottom;
      return touches && width(covering(other.area, cell)) <= kSparseCols;
    };
    const auto other = std::find_if(joined.begin() + open, joined.end(), has_room);
    if (other == joined.end()) {
      joined.push_back(candidate);
    } else {
      *other = {covering(other->area, cell), std::max(other->best, candidate.best)};
    }
  }
}

// Calls visit(position, score) for each window of `scores`.
template <class Visit>
void for_scores(const SparseScorer::Scores& scores, float bias, Visit visit) {
  for (int y = scores.area.top; y < scores.area.bottom; ++y) {
    for (int x = scores.area.left; x < scores.area.right; ++x) visit(Position{y, x}, scores.at(y, x) + bias);
  }
}

// The windows of one level that wait to be scored, and those that have been.
class Frontier {
 public:
  explicit Frontier(const SearchLevel& level) : area_(level.area) {}

  void offer(Position at, float best) {
    if (contains(area_, at.y, at.x) && !is_scored(at)) waiting_.push_back({one_cell(at), best});
  }

  // Moves those that wait to `joined`.
  void take(std::vector<Candidate>& joined) {
    const auto is_done = [&](const Candidate& each) { return is_scored({each.area.top, each.area.left}); };
    waiting_.erase(std::remove_if(waiting_.begin(), waiting_.end(), is_done), waiting_.end());
    join(waiting_, joined);
    waiting_.clear();
  }

  // Says whether this is the first time.
  bool mark_scored(Position at) {
    if (is_scored(at)) return false;
    if (scored_.empty()) scored_.resize(std::size_t(height(area_)) * width(area_));
    return scored_[index(at)] = true;
  }

 private:
  std::size_t index(Position at) const { return std::size_t(at.y - area_.top) * width(area_) + (at.x - area_.left); }
  bool is_scored(Position at) const { return !scored_.empty() && scored_[index(at)]; }

  Rect area_;
  std::vector<Candidate> waiting_;
  std::vector<bool> scored_;
};

std::vector<Frontier> seeded_frontiers(const std::vector<SearchLevel>& levels, const std::vector<Seed>& seeds) {
  std::vector<Frontier> frontiers(levels.begin(), levels.end());
  for (const Seed& seed : seeds) frontiers[seed.level].offer(seed.root, kNever);
  return frontiers;
}

// The window with the nearest centre on a level whose cells are 1 / ratio times as large.
Position same_centre(FeatureMap root, Position at, double ratio) {
  const auto along = [&](int first, int length) {
    const double half = 1 + length / 2.0;  // levels lack their outer ring
    return int(std::floor((first + half) * ratio - half + 0.5));
  };
  return {along(at.y, root.rows), along(at.x, root.cols)};
}

// The score from which a window leads on to its neighbours, given the best that led to it.
float least_to_expand(const Cascade& cascade, Aim aim, float bias, float best) {
  const float mean = cascade.mean_score + bias;
  const float to_climb = std::max(mean + cascade.climbing_bar.at(aim.goal - mean), best - cascade.climbing_depth);
  const float to_vote =
      std::max({mean + cascade.climbing_bar.least, aim.threshold, std::max(best, aim.goal) - cascade.voting_depth});
  return std::min(to_climb, to_vote);
}

}  // namespace

void expand(const Component& component, const SparseScorer& scorer, const Cascade& cascade, Aim aim,
            const std::vector<SearchLevel>& levels, const std::vector<Seed>& seeds, const Prepare& prepare,
            const Report& report) {
  const int count = int(levels.size());
  std::vector<Frontier> frontiers = seeded_frontiers(levels, seeds);
  std::vector<Candidate> candidates;
  SparseScorer::Scores scores;
  // Windows lead to the levels on both sides, so after any work the one before is looked at again.
  for (int index = 0; index < count; index = candidates.empty() ? index + 1 : std::max(index - 1, 0)) {
    const SearchLevel& level = levels[index];
    frontiers[index].take(candidates);
    if (!candidates.empty()) prepare(index);
    for (const Candidate& candidate : candidates) {
      scorer.score(level.maps, candidate.area, SparseScorer::kAllMoves, scores);
      float best = candidate.best;
      for_scores(scores, level.bias, [&](Position, float score) { best = std::max(best, score); });
      const float least = least_to_expand(cascade, aim, level.bias, best);
      for_scores(scores, level.bias, [&](Position at, float score) {
        if (!frontiers[index].mark_scored(at)) return;
        if (score > aim.threshold) report(score, index, at, scorer.place_parts(scores, at.y, at.x));
        if (!(score >= least)) return;
        for (const Position other : beside(at)) frontiers[index].offer(other, best);
        for (const int other : {index - 1, index + 1}) {
          if (other < 0 || other == count) continue;
          frontiers[other].offer(same_centre(component.root, at, level.cell / levels[other].cell), best);
        }
      });
    }
  }
}

void score_seeds(const SparseScorer& scorer, const std::vector<SearchLevel>& levels, const std::vector<Seed>& seeds,
                 float threshold, const Prepare& prepare, const Report& report) {
  std::vector<Frontier> frontiers = seeded_frontiers(levels, seeds);
  std::vector<Candidate> candidates;
  SparseScorer::Scores scores;
  for (int index = 0; index < int(levels.size()); ++index) {
    frontiers[index].take(candidates);
    if (!candidates.empty()) prepare(index);
    for (const Candidate& candidate : candidates) {
      scorer.score(levels[index].maps, candidate.area, SparseScorer::kAllMoves, scores);
      for_scores(scores, levels[index].bias, [&](Position at, float score) {
        if (score > threshold) report(score, index, at, scorer.place_parts(scores, at.y, at.x));
      });
    }
  }
}

}  // namespace levan
